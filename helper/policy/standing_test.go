package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
)

func TestStandingsSayWhatDecidesAndWhatToAdd(t *testing.T) {
	rules := func(texts ...string) []netpolicy.Rule {
		parsed, err := netpolicy.ParseRules(texts)
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	policy := netpolicy.Policy{Mode: netpolicy.ModeDeny, Allow: rules("*.good.test"), Deny: rules("*.bad.test"), Registries: rules("registry.example.test")}
	for call, want := range map[[2]string]string{
		{"new.test", ""}:              ` "" [new.test] [new.test] false`,
		{"a.good.test", "192.0.2.7"}:  `allowed "*.good.test" [a.good.test] [a.good.test] false`,
		{"a.bad.test", ""}:            `blocked "*.bad.test" [a.bad.test] [a.bad.test] false`,
		{"registry.example.test", ""}: `allowed "" [registry.example.test] [registry.example.test] false`,
		{"2001:db8::1", ""}:           ` "" [2001:db8::1] [2001:db8::1] false`,
		{"a.good.test", "10.0.0.5"}:   ` "" [10.0.0.5:443 a.good.test] [a.good.test] true`,
		{"10.0.0.5", "10.0.0.5"}:      ` "" [10.0.0.5:443] [10.0.0.5:443] true`,
		{"localhost", ""}:             ` "" [localhost:443] [localhost:443] true`,
		{"*.wide.test", ""}:           ` "" [] [] false`,
		{"0.0.0.0/0", ""}:             ` "" [] [] false`,
		{calllog.OtherHosts, ""}:      ` "" [] [] false`,
	} {
		s := (&ruleChecker{policy: policy}).standing(call[0], []Endpoint{{call[1], 443}})
		if got := fmt.Sprintf("%s %q %v %v %v", s.GetVerdict(), s.GetRule(), s.GetAllow(), s.GetDeny(), s.GetPrivate()); got != want {
			t.Errorf("%v: got %s, want %s", call, got, want)
		}
	}
}

func TestAStandingIsOfEveryPort(t *testing.T) {
	scan := []Endpoint{{Port: 0}}
	for port := range uint16(1000) {
		scan = append(scan, Endpoint{Port: port + 1})
	}
	for _, c := range []struct {
		mode              netpolicy.Mode
		allow, deny, host string
		want              string
	}{
		{netpolicy.ModeAsk, "", "localhost:1", "localhost", "/blocked, deny [localhost:2 localhost:3 localhost:1]"},
		{netpolicy.ModeAsk, "", "localhost:1 localhost:2 localhost:3", "localhost", "blocked/, deny [localhost:1 localhost:2 localhost:3]"},
		{netpolicy.ModeAsk, "localhost:2", "", "localhost", "/allowed, deny [localhost:1 localhost:2 localhost:3]"},
		{netpolicy.ModeAsk, "a.test", "a.test:3", "a.test", "/blocked, deny [a.test]"},
		{netpolicy.ModeAsk, "a.test", "a.test:4", "a.test", "allowed/, deny [a.test]"},
		{netpolicy.ModeOff, "a.test", "", "a.test", "blocked/, deny [a.test]"},
	} {
		allow, _ := netpolicy.ParseRules(strings.Fields(c.allow))
		deny, _ := netpolicy.ParseRules(strings.Fields(c.deny))
		j := ruleChecker{policy: netpolicy.Policy{Mode: c.mode, Allow: allow, Deny: deny}}
		s := j.standing(c.host, scan[:4])
		got := fmt.Sprintf("%s/%s, deny %v", s.GetVerdict(), s.GetPartly(), s.GetDeny())
		if got != c.want || s.GetPortCount() != 3 {
			t.Errorf("%+v: got %s, of %d ports", c, got, s.GetPortCount())
		}
		if s = j.standing(c.host, scan); len(s.GetPorts()) != shownPorts || len(s.GetDeny()) > shownPorts {
			t.Errorf("%+v: a scan gives %d ports and %d rules", c, len(s.GetPorts()), len(s.GetDeny()))
		}
	}
}
