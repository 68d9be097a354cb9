package netpolicy

import (
	"encoding/binary"
	"flag"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// check runs a property from a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}

// The alphabets are small, so that rules and calls often meet.
var (
	names = rapid.Custom(func(t *rapid.T) string {
		labels := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ba", "bücher"}), 0, 3).Draw(t, "labels")
		return strings.Join(append(labels, "test"), ".")
	})
	addrs = rapid.Custom(func(t *rapid.T) netip.Addr {
		network := rapid.SampledFrom([]string{"10.0.0", "127.0.0", "169.254.169", "192.0.2", "198.51.100"}).Draw(t, "network")
		return netip.MustParseAddr(fmt.Sprintf("%s.%d", network, rapid.IntRange(0, 3).Draw(t, "host")))
	})
	ports = rapid.SampledFrom([]uint16{22, 80, 443})

	rules = rapid.Custom(func(t *rapid.T) Rule {
		name, addr, port := names.Draw(t, "name"), addrs.Draw(t, "addr").String(), fmt.Sprint(":", ports.Draw(t, "port"))
		return mustRules(t, rapid.SampledFrom([]string{
			name, "*." + name, name + port, "*." + name + port, addr, addr + port, addr + "/31", addr + "/8", Localhost + port,
		}).Draw(t, "form"))[0]
	})
	policies = rapid.Custom(func(t *rapid.T) Policy {
		return Policy{
			Mode:       Mode(rapid.IntRange(int(ModeAllow), int(ModeOff)).Draw(t, "mode")),
			Allow:      rapid.SliceOfN(rules, 0, 5).Draw(t, "allow"),
			Deny:       rapid.SliceOfN(rules, 0, 2).Draw(t, "deny"),
			Registries: rapid.SliceOfN(rules, 0, 1).Draw(t, "registries"),
		}
	})
	calls = rapid.Custom(func(t *rapid.T) Call {
		name, addr, port := names.Draw(t, "name"), addrs.Draw(t, "addr"), ports.Draw(t, "port")
		return rapid.SampledFrom([]Call{
			{Host: name, Port: port}, {Addr: addr, Port: port}, {Host: name, Addr: addr, Port: port}, {Host: Localhost, Port: port},
		}).Draw(t, "form")
	})
)

func TestSpellingOfANameNeverChangesAVerdict(t *testing.T) {
	check(t, func(t *rapid.T) {
		p, name, port := policies.Draw(t, "policy"), names.Draw(t, "name"), ports.Draw(t, "port")
		want := p.Decide(Call{Host: name, Port: port})
		for _, spelling := range []string{
			strings.ToUpper(name), name + ".", strings.ReplaceAll(name, "bücher", "XN--bcher-kva"),
			strings.ReplaceAll(name, "ü", "u\u0308"), strings.NewReplacer(".", "。", "t", "ｔ", "a", "a\u00ad").Replace(name + "."),
		} {
			if got := p.Decide(Call{Host: spelling, Port: port}); got != want {
				t.Errorf("%q: %s, but %q: %s", name, describe(want), spelling, describe(got))
			}
			if got, want := mustRules(t, "*."+spelling), mustRules(t, "*."+name); got[0] != want[0] {
				t.Errorf("rules %v and %v differ", got, want)
			}
		}
	})
}

func TestSpellingOfAnAddressNeverChangesAVerdict(t *testing.T) {
	check(t, func(t *rapid.T) {
		p, addr, port := policies.Draw(t, "policy"), addrs.Draw(t, "addr"), ports.Draw(t, "port")
		b, n := addr.As4(), binary.BigEndian.Uint32(addr.AsSlice())
		for _, spelling := range []string{
			fmt.Sprint(n), fmt.Sprintf("0X%X", n), fmt.Sprintf("0%o", n), addr.String() + ".",
			fmt.Sprintf("%d.%d", b[0], n&0xffffff), fmt.Sprintf("0x%x.0%o.%d", b[0], b[1], n&0xffff),
			"::ffff:" + addr.String(), "[::" + addr.String() + "]", "::ffff:0:" + addr.String(), "64:ff9b::" + addr.String() + "%en0",
			fmt.Sprintf("2002:%x:%x::1", n>>16, n&0xffff),
		} {
			if got, want := p.Decide(Call{Host: spelling, Port: port}), p.Decide(Call{Addr: addr, Port: port}); got != want {
				t.Errorf("%v: %s, but %q: %s", addr, describe(want), spelling, describe(got))
			}
			if got := mustRules(t, spelling)[0]; got.String() != addr.String() {
				t.Errorf("rule %q is %v, want %v", spelling, got, addr)
			}
		}
	})
}

func TestNarrowingAPolicyLoosensNoVerdict(t *testing.T) {
	check(t, func(t *rapid.T) {
		p, c := policies.Draw(t, "policy"), calls.Draw(t, "call")
		stricter, moreDenied, lessAllowed := p, p, p
		stricter.Mode = min(p.Mode+1, ModeOff)
		moreDenied.Deny = append(slices.Clone(p.Deny), rules.Draw(t, "rule"))
		lessAllowed.Allow = p.Allow[:len(p.Allow)/2]
		for _, narrower := range []Policy{stricter, moreDenied, lessAllowed} {
			if before, after := p.Decide(c), narrower.Decide(c); after.Action > before.Action {
				t.Errorf("%s became %s under %v", describe(before), describe(after), narrower)
			}
		}
	})
}

func TestResolvingANameLoosensNoVerdict(t *testing.T) {
	check(t, func(t *rapid.T) {
		p, c := policies.Draw(t, "policy"), Call{Host: names.Draw(t, "name"), Port: ports.Draw(t, "port")}
		before := p.Decide(c)
		c.Addr = addrs.Draw(t, "addr")
		if after := p.Decide(c); after.Action > before.Action {
			t.Errorf("%s became %s", describe(before), describe(after))
		}
	})
}

func TestDenyWinsOverTheSameAllowRule(t *testing.T) {
	check(t, func(t *rapid.T) {
		p, c := policies.Draw(t, "policy"), calls.Draw(t, "call")
		v := p.Decide(c)
		p.Deny = append(p.Deny, v.Reason.Rule)
		if v.Reason.Rule != (Rule{}) && p.Decide(c).Action != Block {
			t.Errorf("%s, and with that rule denied, %s", describe(v), describe(p.Decide(c)))
		}
	})
}

func TestFollowingSuggestionsConnects(t *testing.T) {
	check(t, func(t *rapid.T) {
		p, c := policies.Draw(t, "policy"), calls.Draw(t, "call")
		// A name with a private address may need a rule for each.
		for range 2 {
			if r, ok := p.Suggest(c); ok {
				p.Allow = append(p.Allow, mustRules(t, r.String())...)
			}
		}
		if v := p.Decide(c); v.Action != Connect && p.Mode != ModeOff && v.Reason.Kind != ByDenyRule {
			t.Errorf("still %s under %v", describe(v), p)
		}
	})
}
