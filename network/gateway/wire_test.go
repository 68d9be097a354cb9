package gateway

import (
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/miekg/dns"

	"github.com/fend-dev/fend/api/guest"
)

func TestOnlyWellFormedFramesFromALinksOwnAddressesCount(t *testing.T) {
	at := func(a netip.Addr) netip.AddrPort { return netip.AddrPortFrom(a, 1024) }
	udp := func(sender guest.Link, from netip.Addr, to string) []byte {
		return frameOf(sender, udpPacket(at(from), at(netip.MustParseAddr(to)), []byte("data")))
	}
	with := func(frame []byte, i int, b byte) []byte {
		frame = slices.Clone(frame)
		frame[i] = b
		return frame
	}
	install := guest.Link(3)
	good := udp(install, install.IPv4(), "192.0.2.1")

	r := newRig(t)
	for name, frame := range map[string][]byte{
		"another link's IPv4":   udp(install, guest.SharedLink.IPv4(), "192.0.2.1"),
		"another link's IPv6":   udp(install, guest.SharedLink.IPv6(), "2001:db8::1"),
		"another link's TCP":    synFrame(install, at(guest.SharedLink.IPv4()), netip.MustParseAddrPort(server)),
		"the gateway's address": udp(guest.GatewayLink, guest.GatewayLink.IPv4(), "192.0.2.1"),
		"no link's address":     udp(install, netip.MustParseAddr("192.0.2.3"), "192.0.2.1"),
		"to the loopback":       udp(install, install.IPv4(), "127.0.0.1"),
		"to a mapped address":   udp(install, install.IPv6(), "::ffff:192.0.2.1"),
		"to multicast":          udp(install, install.IPv4(), "224.0.0.251"),
		"ARP":                   with(good, 13, 0x06),
		"fragment":              with(good, 20, 0x20),
		"cut short":             good[:len(good)-1],
		"runt":                  good[:5],
	} {
		if _, ok := parseFrame(frame); ok {
			t.Errorf("%s: accepted", name)
		}
		r.guest.Send(frame)
	}
	r.guest.Send(with(good, 23, 132))  // SCTP
	r.guest.Send(with(good, 39, 0xff)) // a UDP length beyond the packet
	r.guest.Send(good)
	r.query("udp", guest.GatewayLink.IPv4(), "example.test", dns.TypeA)
	if flows, _ := r.seen(); len(flows) != 1 || flows[0].Link != install {
		t.Errorf("%d flows, want only that of the good frame", len(flows))
	}
}

// fullSocket fails writes as a full socket does on macOS.
type fullSocket struct {
	io.ReadCloser
	failures, written int
}

func (s *fullSocket) Write(p []byte) (int, error) {
	if s.failures--; s.failures >= 0 {
		return 0, &os.PathError{Op: "write", Err: syscall.ENOBUFS}
	}
	s.written++
	return len(p), nil
}

func TestFullSocketIsRetriedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for failures, want := range map[int]int{3: 1, 10 * fullSocketRetries: 0} {
			socket := &fullSocket{failures: failures}
			if newWire(socket, guest.MTU).write([]byte("frame")); socket.written != want {
				t.Errorf("after %d failures, %d frames were written, want %d", failures, socket.written, want)
			}
		}
	})
}

func TestGuestThatStopsReadingHoldsNothingUp(t *testing.T) {
	deaf, frames := net.Pipe()
	g, err := New(Config{Frames: frames, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	query, _ := new(dns.Msg).SetQuestion("example.test.", dns.TypeA).Pack()
	frame := frameOf(2, udpPacket(netip.AddrPortFrom(guest.SharedLink.IPv4(), 1024), netip.MustParseAddrPort("192.0.2.53:53"), query))
	for range maxQueuedPackets + 100 {
		if _, err := deaf.Write(frame); err != nil {
			t.Fatal(err)
		}
	}
	if err := g.Close(); err != nil {
		t.Error(err)
	}
}

func FuzzFrame(f *testing.F) {
	query, _ := new(dns.Msg).SetQuestion("example.test.", dns.TypeTXT).Pack()
	for from, to := range map[netip.Addr]string{guest.SharedLink.IPv4(): "192.0.2.1", guest.SharedLink.IPv6(): "2001:db8::1"} {
		for _, port := range []uint16{dnsPort, 443} {
			from, to := netip.AddrPortFrom(from, 1024), netip.AddrPortFrom(netip.MustParseAddr(to), port)
			f.Add(synFrame(guest.SharedLink, from, to))
			f.Add(frameOf(guest.SharedLink, udpPacket(from, to, query)))
		}
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, frame []byte) {
		if p, ok := parseFrame(frame); ok && string(frame[6:12]) != string(p.link.MAC()) {
			t.Errorf("a frame from %x counts as link %d's", frame[6:12], p.link)
		}
		r.guest.Send(frame[:min(len(frame), maxFrame)])
		if _, err := r.guest.Query(t.Context(), guest.MaxLink, "udp", guest.GatewayLink.IPv4(), "example.test", dns.TypeA); err != nil {
			t.Errorf("the gateway no longer answers: %v", err)
		}
	})
}
