package netpolicy

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func mustCall(t interface{ Fatal(...any) }, text string) Call {
	target, resolved, ok := strings.Cut(text, " at ")
	c, err := ParseCall(target)
	if err != nil {
		t.Fatal(err)
	}
	if ok {
		c.Addr = netip.MustParseAddr(resolved)
	}
	c.LocalAddrs = []netip.Addr{netip.MustParseAddr("::ffff:203.0.113.9")}
	return c
}

func describe(v Verdict) string { return v.Action.String() + ", " + v.Reason.String() }

func TestModeDecidesWhatNoRuleNames(t *testing.T) {
	for mode, want := range map[Mode]string{
		ModeAllow: "connect, mode allow", ModeLog: "connect, mode log", ModeAsk: "ask, mode ask",
		ModeDeny: "block, mode deny", ModeOff: "block, mode off", 0: "block, mode off", 99: "block, mode off",
	} {
		if got := describe(Policy{Mode: mode}.Decide(mustCall(t, "example.test"))); got != want {
			t.Errorf("mode %d: %s, want %s", mode, got, want)
		}
	}
}

func TestVerdictsAndTheRulesThatWouldChangeThem(t *testing.T) {
	p := Policy{
		Mode: ModeDeny,
		Allow: mustRules(t, "*.example.test", "db.test:5432", "192.0.2.0/24", "10.1.0.0/16", "10.2.0.1:22",
			"localhost:5432", "localhost:6379", "::/0"),
		Deny:       mustRules(t, "ads.example.test", "*.example.test:25", "192.0.2.66", "localhost:6379", "10.9.9.9"),
		Registries: mustRules(t, "registry.test:8443", "plain.test", "127.0.0.1:4873", "*.wild.test"),
	}
	for _, tt := range []struct{ call, verdict, suggestion string }{
		{"a.b.example.test", "connect, allow *.example.test", ""},
		{"example.test", "block, mode deny", "example.test:443"},
		{"badexample.test", "block, mode deny", "badexample.test:443"},
		{"a.example.test.evil", "block, mode deny", "a.example.test.evil:443"},
		{"ads.example.test", "block, deny ads.example.test", ""},
		{"a.example.test:25", "block, deny *.example.test:25", ""},
		{"db.test:5432", "connect, allow db.test:5432", ""},
		{"db.test:5433", "block, mode deny", "db.test:5433"},

		{"192.0.2.1", "connect, allow 192.0.2.0/24", ""},
		{"198.51.100.1", "block, mode deny", "198.51.100.1:443"},
		{"unlisted.test at 192.0.2.1", "block, mode deny", "unlisted.test:443"},
		{"a.example.test at 192.0.2.66", "block, deny 192.0.2.66", ""},

		{"10.1.2.3", "connect, allow 10.1.0.0/16", ""},
		{"10.2.0.1:23", "block, private address", "10.2.0.1:23"},
		{"[fd00::1]:80", "block, private address", "[fd00::1]:80"},
		{"203.0.113.9", "block, private address", "203.0.113.9:443"},
		{"a.example.test at 10.1.2.3", "connect, allow *.example.test", ""},
		{"a.example.test at 10.3.0.1", "block, private address", "10.3.0.1:443"},
		{"a.example.test at 127.0.0.1", "block, private address", "localhost:443"},
		{"unlisted.test at 10.1.2.3", "block, mode deny", "unlisted.test:443"},

		{"localhost:5432", "connect, allow localhost:5432", ""},
		{"[::1]:5432", "connect, allow localhost:5432", ""},
		{"localhost:22", "block, private address", "localhost:22"},
		{"localhost:6379", "block, deny localhost:6379", ""},

		{"registry.test:8443 at 10.3.0.1", "connect, registry", ""},
		{"registry.test:22 at 10.3.0.1", "block, private address", "10.3.0.1:22"},
		{"registry.test:8443 at 10.9.9.9", "block, deny 10.9.9.9", ""},
		{"10.3.0.1:8443", "block, private address", "10.3.0.1:8443"},
		{"plain.test:80 at 10.3.0.1", "connect, registry", ""},
		{"plain.test:22 at 10.3.0.1", "block, private address", "10.3.0.1:22"},
		{"a.wild.test at 10.3.0.1", "block, private address", "10.3.0.1:443"},
		{"localhost:4873", "connect, registry", ""},
	} {
		c := mustCall(t, tt.call)
		suggestion, ok := p.Suggest(c)
		if got := describe(p.Decide(c)); got != tt.verdict || suggestion.String() != tt.suggestion || ok != (tt.suggestion != "") {
			t.Errorf("%s: %s, suggesting %q; want %s, suggesting %q", tt.call, got, suggestion, tt.verdict, tt.suggestion)
		}
	}
	if got := p.HostPorts(); !slices.Equal(got, []uint16{4873, 5432}) {
		t.Errorf("HostPorts() = %v", got)
	}
	if p.Mode = ModeOff; len(p.HostPorts()) != 0 {
		t.Errorf("in mode off, HostPorts() = %v", p.HostPorts())
	}
}

func TestPrivateRanges(t *testing.T) {
	for want, addrs := range map[Action]string{
		Block: `0.0.0.0 0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 127.9.9.9 169.254.169.254 172.16.0.0 172.31.255.255
			192.0.0.192 192.168.0.1 224.0.0.251 240.1.0.1 255.255.255.255 :: ::1 fe80::1%en0 fec0::1 fd00:ec2::254 ff02::1
			64:ff9b:1::1 2001::1 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1 ::127.0.0.1`,
		Connect: `9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.2.1 198.18.0.1
			198.51.100.1 203.0.113.1 223.255.255.255 2001:db8::1 3fff::1 64:ff9b::192.0.2.1`,
	} {
		p := Policy{Mode: ModeAllow, Allow: mustRules(t, "0.0.0.0/0", "::/0", "example.test")}
		for addr := range strings.FieldsSeq(addrs) {
			for _, call := range []string{addr, "example.test at " + addr} {
				if got := p.Decide(mustCall(t, call)).Action; got != want {
					t.Errorf("%s: %v, want %v", call, got, want)
				}
			}
		}
	}
}

func TestInvalidHostIsBlocked(t *testing.T) {
	for _, host := range []string{"", ".", "a..test", "a.test..", "a b", "a.test\x00", "1.2.3.4.5", "08.0.0.1", "4294967296", "\xff.test", "\u00ad"} {
		if got := describe(Policy{Mode: ModeAllow}.Decide(Call{Host: host, Port: 443})); got != "block, invalid host" {
			t.Errorf("%q: %s", host, got)
		}
	}
}

func TestDNSQuestionIsAllowedIfAnyPortIs(t *testing.T) {
	p := Policy{Mode: ModeDeny, Allow: mustRules(t, "a.test:5432", "b.test"), Deny: mustRules(t, "a.test:25", "b.test")}
	for host, want := range map[string]Action{"a.test": Connect, "b.test": Block, "c.test": Block} {
		if got := p.Decide(Call{Host: host}).Action; got != want {
			t.Errorf("%s: %v, want %v", host, got, want)
		}
	}
}

func TestAnyPortNeverOpensAllOfLocalhost(t *testing.T) {
	for text, want := range map[string]string{"a.test:443": "a.test", "[2001:db8::1]:80": "2001:db8::1", "localhost:22": "localhost:22"} {
		if got := mustRules(t, text)[0].AnyPort(); got != mustRules(t, want)[0] {
			t.Errorf("%s became %v, want %s", text, got, want)
		}
	}
}
