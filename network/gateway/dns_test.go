package gateway

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/fend-dev/fend/api/guest"
)

func (r *rig) query(network string, server netip.Addr, name string, kind uint16) *dns.Msg {
	r.t.Helper()
	reply, err := r.guest.Query(r.t.Context(), guest.SharedLink, network, server, name, kind)
	if err != nil {
		r.t.Fatalf("%s %s: %v", dns.TypeToString[kind], name, err)
	}
	return reply
}

func summarize(reply *dns.Msg) string {
	text := dns.RcodeToString[reply.Rcode]
	for _, record := range reply.Answer {
		text += " " + strings.TrimPrefix(record.String(), record.Header().String())
	}
	return text
}

func TestEveryDNSServerIsTheGateway(t *testing.T) {
	r := newRig(t)
	for _, server := range []netip.Addr{guest.GatewayLink.IPv4(), netip.MustParseAddr("192.0.2.53"), netip.MustParseAddr("2001:db8::53")} {
		for _, network := range []string{"udp", "tcp"} {
			for _, tt := range []struct {
				name string
				kind uint16
				want string
			}{
				{"blocked.example.test", dns.TypeA, "NOERROR 244.0.0.1"},
				{"BLOCKED.Example.test", dns.TypeA, "NOERROR 244.0.0.1"},
				{"api.example.test", dns.TypeA, "NOERROR 244.0.0.2"},
				{"api.example.test", dns.TypeAAAA, "NOERROR"},
				{"api.example.test", dns.TypeHTTPS, "NOERROR"},
				{"blocked.example.test", dns.TypeTXT, "REFUSED"},
				{"app.localhost", dns.TypeA, "NOERROR 127.0.0.1"},
				{"1.0.0.244.in-addr.arpa", dns.TypePTR, "NXDOMAIN"},
				{"0x7f.1", dns.TypeA, "NXDOMAIN"},
				{`blocked\.example.test`, dns.TypeA, "NXDOMAIN"},
			} {
				if got := summarize(r.query(network, server, tt.name, tt.kind)); got != tt.want {
					t.Errorf("%s %v: %s %s: %s, want %s", network, server, dns.TypeToString[tt.kind], tt.name, got, tt.want)
				}
			}
		}
	}
	r.wantAsked()
}

func TestOtherRecordsComeFromTheHost(t *testing.T) {
	r := newRig(t)
	for kind, want := range map[uint16]string{
		dns.TypeSRV: "NOERROR 1 2 27017 db.example.test.", dns.TypeMX: "NOERROR 10 mail.example.test.",
		dns.TypeNS: "NOERROR ns.example.test.", dns.TypeCNAME: "NOERROR real.example.test.", dns.TypeTXT: "NOERROR",
	} {
		if got := summarize(r.query("udp", guest.GatewayLink.IPv4(), "_db._tcp.example.test", kind)); got != want {
			t.Errorf("%s: %s, want %s", dns.TypeToString[kind], got, want)
		}
	}
}

func TestLongAnswerIsTruncatedOverUDPAndWholeOverTCP(t *testing.T) {
	r := newRig(t)
	r.world.TXT = []string{`a\065"` + strings.Repeat("x", 1000)}
	if reply := r.query("udp", guest.GatewayLink.IPv4(), "example.test", dns.TypeTXT); !reply.Truncated {
		t.Errorf("not truncated: %v", reply)
	}
	pieces := r.query("tcp", guest.GatewayLink.IPv4(), "example.test", dns.TypeTXT).Answer[0].(*dns.TXT).Txt
	if got := strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(strings.Join(pieces, "")); got != r.world.TXT[0] {
		t.Errorf("got %q", got)
	}
}

func TestFloodOfNamesRebindsNoAddress(t *testing.T) {
	names := newNameTable(8)
	held, forgotten := names.addressOf("held.test"), names.addressOf("forgotten.test")
	n := names.acquire(held)
	for i := range 1000 {
		if a := names.addressOf(fmt.Sprintf("h%d.test", i)); a == held || a == forgotten {
			t.Fatalf("%v was given to another name", a)
		}
	}
	if len(names.byAddr) != 9 || len(names.byText) != 9 || names.acquire(forgotten) != nil {
		t.Errorf("the table has %d names", len(names.byAddr))
	}
	names.last = netip.MustParseAddr("247.255.255.255")
	if a := names.addressOf("after.test"); a != held.Next() {
		t.Errorf("at the end of the range came %v, want the first free address", a)
	}
	if names.release(n); names.addressOf("held.test") != held {
		t.Error("a name in use lost its address")
	}
}

func FuzzDNS(f *testing.F) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeTXT} {
		packed, err := new(dns.Msg).SetQuestion("a.example.test.", kind).SetEdns0(4096, true).Pack()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packed)
	}
	g := &Gateway{names: newNameTable(8), wire: newWire(nil, 1500)}
	f.Fuzz(func(t *testing.T, query []byte) {
		x, ok := g.answerLocally(query)
		if !ok {
			return
		}
		var reply dns.Msg
		packed := x.pack(x.udpSize)
		if err := reply.Unpack(packed); err != nil || !reply.Response || len(packed) > x.udpSize || string(packed[:2]) != string(query[:2]) {
			t.Errorf("reply %v: %v", &reply, err)
		}
		if strings.Trim(x.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
			t.Errorf("the host would be asked about %q", x.name)
		}
	})
}
