package gateway

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/network/gateway/gatewaytest"
)

const server = "198.51.100.7:443"

// collect makes the server report all that each connection brought.
func (r *rig) collect() <-chan string {
	got := make(chan string, 16)
	r.world.Serve(server, func(c *net.TCPConn) {
		data, _ := io.ReadAll(c)
		got <- string(data)
	})
	return got
}

func TestLargeTransferArrivesWholeAfterAHalfClose(t *testing.T) {
	r := newRig(t)
	r.world.Serve(server, func(c *net.TCPConn) {
		data, _ := io.ReadAll(c)
		_, _ = c.Write(data)
	})
	want := make([]byte, 8<<20)
	_, _ = rand.Read(want[1:])
	conn := r.dial("tcp", server)
	if _, err := conn.Write(want); err != nil {
		t.Fatal(err)
	}
	_ = conn.CloseWrite()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(want), err)
	}
	eventually(t, "the flow ends", func() bool { return r.openFlows() == 0 && len(r.gateway.bulkStreams) == 0 })
}

func TestServerMaySpeakAndCloseFirst(t *testing.T) {
	r := newRig(t)
	got := make(chan int64, 1)
	r.world.Serve(server, func(c *net.TCPConn) {
		_, _ = io.WriteString(c, "220 ready\r\n")
		_ = c.CloseWrite()
		n, _ := io.Copy(io.Discard, c)
		got <- n
	})
	conn := r.dial("tcp", server)
	if banner, err := io.ReadAll(conn); string(banner) != "220 ready\r\n" || err != nil {
		t.Fatalf("banner %q, %v", banner, err)
	}
	_, _ = conn.Write(make([]byte, 4<<20))
	_ = conn.CloseWrite()
	if n := <-got; n != 4<<20 {
		t.Errorf("the server got %d bytes, want %d", n, 4<<20)
	}
	eventually(t, "the flow ends", func() bool { return r.openFlows() == 0 })
}

func TestConnectionEndsThoughItsLastFINIsSentTwice(t *testing.T) {
	r := newRig(t)
	r.world.Echo(server)
	conn := r.dial("tcp", server)
	r.wantEcho(conn, "hello")
	endpoint := r.gateway.stack.RegisteredEndpoints()[0].(*tcp.Endpoint)
	r.guest.DropFrames.Store(true)
	_ = conn.CloseWrite()
	eventually(t, "the FIN is sent again", func() bool { return endpoint.Stats().(*tcp.Stats).SendErrors.Retransmits.Value() > 0 })
	endpoint.SocketOptions().SetKeepAlive(false) // or a probe would free it in the end
	r.guest.DropFrames.Store(false)
	eventually(t, "the flow ends", func() bool { return r.openFlows() == 0 })
}

func TestServersResetReachesTheGuest(t *testing.T) {
	r := newRig(t)
	r.world.Serve(server, func(c *net.TCPConn) {
		_, _ = c.Read(make([]byte, 1))
		_ = c.SetLinger(0)
	})
	conn := r.dial("tcp", server)
	if err := echo(conn, "x"); err == nil || !strings.Contains(err.Error(), "reset") {
		t.Errorf("got %v, want a reset", err)
	}
	eventually(t, "the flow ends", func() bool { return r.openFlows() == 0 })
}

func TestOtherProtocolsAreNeverHeld(t *testing.T) {
	r := newRig(t)
	r.world.Echo(server)
	for _, pieces := range [][]string{
		{"PING"}, {"G", "ET ", "key", "\r\n"}, {"SSH-2.0-client\r\n"}, {"\x00\x00\x00\x08"}, {"\x16", "\x03", "\x00\x00\x01"},
		{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"}, {"\r\n"}, {strings.Repeat("long ", 30000), "\n"},
	} {
		conn := r.dial("tcp", server)
		for _, piece := range pieces {
			r.wantEcho(conn, piece)
		}
	}
}

func TestBlockedNameInsideAConnectionNeverArrives(t *testing.T) {
	for name, send := range map[string]func(net.Conn, string){
		"TLS": func(c net.Conn, host string) { _, _ = c.Write(inRecords(clientHello(t, host), 100)) },
		"Host": func(c net.Conn, host string) {
			_, _ = io.WriteString(c, "GET /secret HTTP/1.1\r\n")
			_, _ = io.WriteString(c, "Host: "+host+"\r\n\r\n")
		},
		"CONNECT": func(c net.Conn, host string) { _, _ = io.WriteString(c, "CONNECT "+host+":443 HTTP/1.1\r\n\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			got := r.collect()
			for host, arrives := range map[string]bool{"blocked.example.test": false, "fine.example.test": true} {
				conn := r.dial("tcp", server)
				send(conn, host)
				_ = conn.CloseWrite()
				if data := <-got; (data != "") != arrives {
					t.Errorf("%s: the server got %.40q", host, data)
				}
			}
			r.wantRefusals("blocked.example.test:443 policy")
		})
	}
}

func TestBlockedHandshakeFailsAtOnce(t *testing.T) {
	r := newRig(t)
	r.collect()
	err := tls.Client(r.dial("tcp", server), &tls.Config{ServerName: "blocked.example.test"}).HandshakeContext(t.Context())
	if err == nil || !strings.Contains(err.Error(), "reset") {
		t.Errorf("got %v, want a reset", err)
	}
}

func TestAmbiguousRequestIsRefused(t *testing.T) {
	r := newRig(t)
	got := r.collect()
	_, _ = io.WriteString(r.dial("tcp", server), "GET / HTTP/1.1\r\nHost: a.example.test\r\nHost: b.example.test\r\n\r\n")
	if data := <-got; data != "" {
		t.Errorf("the server got %q", data)
	}
	r.wantRefusals(server + " " + reasonMalformed)
}

func TestFinishDeliversWhatWasSentAndWaitsForNoAnswer(t *testing.T) {
	r := newRig(t)
	got := make(chan string, 1)
	r.world.Serve(server, func(c *net.TCPConn) {
		data, _ := io.ReadAll(c)
		got <- string(data)
		<-t.Context().Done()
	})
	conn := r.dial("tcp", server)
	eventually(t, "the handshake ends", func() bool {
		_, _ = io.WriteString(conn, ".")
		flows, _ := r.seen()
		sent, _ := flows[0].Bytes()
		return sent > 0
	})
	flows, _ := r.seen()
	flows[0].Finish()
	_, _ = io.WriteString(conn, "goodbye")
	conn.Close()
	if data := <-got; !strings.HasSuffix(data, "goodbye") {
		t.Errorf("the server got %q", data)
	}
	eventually(t, "the flow ends", func() bool { return r.openFlows() == 0 })
}

func TestAbortEndsAHandshakeThatTheGuestAbandoned(t *testing.T) {
	r := newRig(t)
	got := r.collect()
	// The fake guest has no such link, and so never answers.
	r.guest.Send(synFrame(9, netip.AddrPortFrom(guest.Link(9).IPv4(), 1024), netip.MustParseAddrPort(server)))
	eventually(t, "the handshake starts", func() bool { return len(r.gateway.stack.RegisteredEndpoints()) == 1 })
	flows, _ := r.seen()
	flows[0].Abort()
	<-got
	eventually(t, "the flow ends", func() bool { return r.openFlows() == 0 })
}

func synFrame(sender guest.Link, from, to netip.AddrPort) []byte {
	whole, payload := ipPacket(from.Addr(), to.Addr(), header.TCPProtocolNumber, header.TCPMinimumSize)
	header.TCP(payload).Encode(&header.TCPFields{
		SrcPort: from.Port(), DstPort: to.Port(), DataOffset: header.TCPMinimumSize, Flags: header.TCPFlagSyn, WindowSize: 1000,
	})
	return frameOf(sender, whole)
}

func frameOf(sender guest.Link, ip []byte) []byte {
	if header.IPVersion(ip) == header.IPv6Version {
		return gatewaytest.Frame(sender, header.IPv6ProtocolNumber, ip)
	}
	return gatewaytest.Frame(sender, header.IPv4ProtocolNumber, ip)
}

func BenchmarkDownload(b *testing.B) {
	r := newRig(b)
	chunk := make([]byte, 1<<20)
	r.world.Serve(server, func(c *net.TCPConn) {
		for err := error(nil); err == nil; {
			_, err = c.Write(chunk)
		}
	})
	conn, buf := r.dial("tcp", server), make([]byte, len(chunk))
	b.SetBytes(int64(len(buf)))
	for b.Loop() {
		if _, err := io.ReadFull(conn, buf); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkUpload(b *testing.B) {
	r := newRig(b)
	r.world.Serve(server, func(c *net.TCPConn) { _, _ = io.Copy(io.Discard, c) })
	conn, chunk := r.dial("tcp", server), make([]byte, 1<<20)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		if _, err := conn.Write(chunk); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkConnection(b *testing.B) {
	r := newRig(b)
	r.world.Echo(server)
	for b.Loop() {
		conn := r.dial("tcp", server)
		r.wantEcho(conn, "GET / HTTP/1.1\r\nHost: example.test\r\n\r\n")
		conn.Close()
	}
}
