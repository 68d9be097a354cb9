package gateway

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/netpolicy"
)

const stalled = "198.51.100.8:443"

// stall leaves n more connections waiting for a server that never answers.
func (r *rig) stall(link guest.Link, n int) {
	r.world.Stall(stalled)
	for i := range n {
		r.guest.Send(synFrame(link, netip.AddrPortFrom(link.IPv4(), uint16(1+i)), netip.MustParseAddrPort(stalled)))
	}
}

func TestTwoThousandConnectionsBesideStalledOnes(t *testing.T) {
	r := newRig(t)
	r.world.Echo(server)
	r.stall(3, 50)
	conns := make([]net.Conn, 2000)
	var dialling sync.WaitGroup
	// Few at a time, since the mock's listen queue is short on some hosts.
	const workers = 50
	for w := range workers {
		dialling.Go(func() {
			for i := w; i < len(conns); i += workers {
				var err error
				if conns[i], err = r.try("tcp", server); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if dialling.Wait(); t.Failed() {
		return
	}
	for _, conn := range conns {
		r.wantEcho(conn, conn.LocalAddr().String())
	}
	for _, conn := range conns {
		conn.Close()
	}
	eventually(t, "all is released", func() bool {
		return len(r.gateway.connections) <= 50 && len(r.gateway.stack.RegisteredEndpoints()) == 0
	})
}

func TestTenThousandToAStalledHostLeaveRoomForOthers(t *testing.T) {
	r := newRig(t)
	r.world.Echo(server)
	for link := range guest.Link(5) {
		r.stall(3+link, 2000)
		eventually(t, "the batch is dealt with", func() bool {
			flows, _ := r.seen()
			return len(flows) == 2000*int(link+1)
		})
	}
	eventually(t, "the excess is refused", func() bool { return len(r.gateway.connections) == defaultLimits.pendingTo })
	r.wantRefused("tcp", stalled)
	r.wantEcho(r.dial("tcp", server), "hello")
}

func TestRetransmittedSYNIsTheSameCall(t *testing.T) {
	r := newRig(t)
	r.world.Echo(server)
	for range 3 {
		r.stall(3, 1)
		eventually(t, "the dial starts", func() bool { return len(r.world.Asked()) > 0 })
	}
	r.wantEcho(r.dial("tcp", server), "hello")
	r.wantAsked("tcp "+stalled, "tcp "+server)
}

func TestPastALimitComesARefusalUntilThereIsRoom(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		r := newRig(t, func(l *limits) { l.connections, l.udpFlows = 2, 2 })
		r.world.Echo(server)
		r.wantEcho(r.dial(network, server), "one")
		r.wantEcho(r.dial(network, server), "two")
		r.wantRefused(network, server)
		r.wantRefusals(server + " " + reasonLimit)

		flows, _ := r.seen()
		flows[0].Abort()
		eventually(t, "there is room", func() bool { return len(r.gateway.connections)+len(r.gateway.udpFlows) == 1 })
		r.wantEcho(r.dial(network, server), "three")
	}
}

func TestFewTinyWritesMayWaitForTheGuest(t *testing.T) {
	r := newRig(t)
	r.world.Echo(server)
	conn := r.dial("tcp", server)
	r.wantEcho(conn, "x")
	if size := r.gateway.stack.RegisteredEndpoints()[0].(tcpip.Endpoint).SocketOptions().GetSendBufferSize(); size != maxWaitingWrites {
		t.Errorf("%d writes of one byte may wait", size)
	}
	r.wantEcho(conn, strings.Repeat("large", 20000))
}

func TestWaitingDatagramsAreBounded(t *testing.T) {
	var table udpTable
	data := []byte(strings.Repeat("x", newWire(nil, guest.MTU).maxDatagram()))
	for link := range guest.Link(3) {
		table.add(Socket{Link: link})
		for range 2 * maxWaitingDatagrams {
			table.push(Socket{Link: link}, data)
		}
	}
	if table.waiting == 0 || table.waiting > maxWaitingBytes {
		t.Errorf("%d bytes wait", table.waiting)
	}
	for link := range guest.Link(3) {
		table.remove(Socket{Link: link})
	}
	if table.waiting != 0 {
		t.Errorf("%d bytes are still counted", table.waiting)
	}
}

func TestLargerBuffersAreSharedOutAndGivenBack(t *testing.T) {
	busy, bulk := make(semaphore, 1), make(semaphore, 1)
	var streams [3]*bufferQuota
	for i, want := range []int{bulkSocketBuffer, busySocketBuffer, smallSocketBuffer} {
		streams[i] = &bufferQuota{busy: busy, bulk: bulk}
		if got := streams[i].add(busyAfter - 1); got != smallSocketBuffer {
			t.Errorf("a quiet stream gets %d bytes", got)
		}
		streams[i].add(1)
		if got := streams[i].add(bulkAfter); got != want {
			t.Errorf("stream %d gets %d bytes, want %d", i, got, want)
		}
	}
	streams[0].release()
	if streams[0].isBulk() || !streams[1].isBulk() || streams[2].add(0) != busySocketBuffer {
		t.Error("what was given back did not go to the others")
	}
}

func TestADownloadThatHasEndedKeepsItsShareUntilItIsRead(t *testing.T) {
	r := newRig(t)
	r.world.Serve(server, func(c *net.TCPConn) { _, _ = c.Write(make([]byte, 2*bulkAfter)) })
	conn := r.dial("tcp", server)
	if n, err := io.Copy(io.Discard, conn); n != 2*bulkAfter || err != nil || len(r.gateway.bulkStreams) != 1 {
		t.Errorf("%d bytes, %v, and %d bulk streams", n, err, len(r.gateway.bulkStreams))
	}
	conn.Close()
	eventually(t, "it is given back", func() bool { return len(r.gateway.bulkStreams)+len(r.gateway.busyStreams) == 0 })
}

func TestWithNoLargerBuffersLeftAllStillArrives(t *testing.T) {
	r := newRig(t, func(l *limits) { l.busyStreams, l.bulkStreams, l.longHeads = 0, 0, 0 })
	r.world.Echo(server)
	// It could be a request's first line, until it ends.
	r.wantEcho(r.dial("tcp", server), strings.Repeat("line", maxHead))
	r.wantRefusals()
}

func TestOnlySoManyHeadsMayBeLong(t *testing.T) {
	r := newRig(t, func(l *limits) { l.longHeads = 1 })
	r.world.Echo(server)
	long := "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("x", shortHead)
	first := r.dial("tcp", server)
	_, _ = io.WriteString(first, long)
	eventually(t, "the first is long", func() bool { return len(r.gateway.longHeads) == 1 })
	if echo(r.dial("tcp", server), long+"\r\n\r\n") == nil {
		t.Error("a second long head went through")
	}
	r.wantRefusals(server + " " + reasonLimit)
	r.wantEcho(r.dial("tcp", server), "GET / HTTP/1.1\r\n\r\n")

	_, _ = io.WriteString(first, "\r\n\r\n")
	eventually(t, "there is room", func() bool { return len(r.gateway.longHeads) == 0 })
	r.wantEcho(r.dial("tcp", server), long+"\r\n\r\n")
}

func TestADNSQuestionPastTheLimitIsReported(t *testing.T) {
	r := newRig(t, func(l *limits) { l.udpFlows = 0 })
	reply, err := r.guest.Query(t.Context(), guest.SharedLink, "udp", guest.GatewayLink.IPv4(), "example.test", dns.TypeTXT)
	if err != nil || reply.Rcode != dns.RcodeServerFailure {
		t.Errorf("got %v, %v", reply, err)
	}
	r.wantRefusals("example.test " + reasonLimit)
}

// serving is a rig that ends each connection itself, with an echo.
type serving struct{ *rig }

func (serving) Intercept(netpolicy.Call) *Interception {
	return &Interception{Serve: func(_ context.Context, guest net.Conn, _ func(context.Context) (net.Conn, error)) {
		_, _ = io.Copy(guest, guest)
		guest.Close()
	}}
}

func TestOnlySoManyConnectionsAreIntercepted(t *testing.T) {
	r := newRig(t, func(l *limits) { l.intercepted = 1 })
	r.intercepts.Store(true)
	r.world.Serve(server, func(c *net.TCPConn) { _, _ = io.Copy(io.Discard, c) })
	first := r.dial("tcp", server)
	r.wantEcho(first, strings.Repeat("one", bulkAfter))
	if second, err := r.try("tcp", server); err == nil && echo(second, "two") == nil {
		t.Error("a second was served")
	}
	r.wantRefusals(server + " " + reasonLimit)
	first.Close()
	eventually(t, "there is room", func() bool { return r.openFlows()+len(r.gateway.bulkStreams) == 0 })
	r.wantEcho(r.dial("tcp", server), "three")
}

func TestASYNThatCrossesItsRefusalIsNoNewCall(t *testing.T) {
	r := newRig(t)
	syn := synFrame(3, netip.AddrPortFrom(guest.Link(3).IPv4(), 1), netip.AddrPortFrom(guest.SharedLink.IPv4(), 80))
	settled := func(want int) func() bool {
		return func() bool {
			flows, _ := r.seen()
			return len(flows) >= want && len(r.gateway.connections) == 0
		}
	}
	r.guest.Send(syn)
	eventually(t, "it is refused", settled(1))
	r.guest.Send(syn)
	// The same ports, with another sequence number.
	syn[header.EthernetMinimumSize+header.IPv4MinimumSize+header.TCPSeqNumOffset]++
	r.wantRefused("tcp", "blocked.example.test:7")
	r.guest.Send(syn)
	eventually(t, "the new call is refused", settled(3))
	if flows, _ := r.seen(); len(flows) != 3 || flows[2].Link != 3 {
		t.Errorf("%d flows", len(flows))
	}
}
