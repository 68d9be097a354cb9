package gateway

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"gvisor.dev/gvisor/pkg/tcpip"

	"github.com/fend-dev/fend/api/guest"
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
	data := []byte(strings.Repeat("x", maxDatagram))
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
