package netpolicy

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func hostRules(t *testing.T, texts ...string) []Rule {
	t.Helper()
	rules, err := ParseRules(texts)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// verdictOn judges a target as a connection, an inspected connection, or a kind of request.
func verdictOn(t *testing.T, p Policy, use, target string) string {
	t.Helper()
	c, path, err := ParseTarget(target)
	if err != nil {
		t.Fatal(err)
	}
	c.Inspected = use != "any"
	if words := strings.Split(use, "+"); words[0] == "GET" || words[0] == "POST" {
		c.Request = &Request{Path: path, Download: words[0] == "GET", Secrets: words[1:], OtherCredential: slices.Contains(words, "other")}
	}
	v := p.Decide(c)
	return v.Action.String() + ": " + v.Reason.String()
}

func TestWhatAnInspectedCallMayDo(t *testing.T) {
	p := Policy{
		Builtin: true,
		Read:    pathRules(t, "files.example.test/pub", "denied.example.test", "open.example.test/pub", "alt.example.test:8443", "localhost:8080/pub", "10.0.0.5"),
		Allow:   hostRules(t, "open.example.test", "telemetry.vercel.com"),
		Deny:    hostRules(t, "denied.example.test", "nodejs.org"),
		Secrets: []Secret{
			{Name: "API", Hosts: hostRules(t, "api.example.test")},
			{Name: "AGENT", Hosts: hostRules(t, "api.anthropic.com:443"), ModelAPI: pathRules(t, "api.anthropic.com:443/v1/messages")},
		},
	}
	const byMode, same = "the mode decides", "as in ask"
	for _, tt := range []struct{ use, target, inAsk, inDeny string }{
		{"any", "files.example.test", byMode, byMode},
		{"inspected", "files.example.test", "connect: read-only files.example.test", same},
		{"inspected", "files.example.test:80", "connect: read-only files.example.test", same},
		{"inspected", "files.example.test:22", byMode, byMode},
		{"inspected", "alt.example.test:8443", "connect: read-only alt.example.test:8443", same},
		{"inspected", "alt.example.test", byMode, byMode},
		{"GET", "files.example.test/pub/a", "connect: read-only files.example.test", same},
		{"GET", "files.example.test/mine", byMode, byMode},
		{"POST", "files.example.test/pub/a", byMode, byMode},
		{"GET+other", "files.example.test/pub/a", byMode, byMode},
		{"GET", "denied.example.test/a", "block: deny denied.example.test", same},
		{"POST+other", "open.example.test/mine", "connect: allow open.example.test", same},

		{"GET", "localhost:8080/pub/a", "connect: read-only localhost:8080", same},
		{"POST", "localhost:8080/pub/a", "block: private address", same},
		{"any", "localhost:8080", "block: private address", same},
		{"GET", "10.0.0.5/a", "connect: read-only 10.0.0.5", same},

		{"inspected", "api.example.test:8443", "connect: host of secret API", byMode},
		{"GET+API", "api.example.test/user", "connect: host of secret API", byMode},
		{"GET", "api.example.test/user", byMode, byMode},
		{"GET+API+other", "api.example.test/user", byMode, byMode},
		{"POST+API", "api.example.test/v1/messages", byMode, byMode},
		{"GET+AGENT", "api.example.test/user", byMode, byMode},
		{"POST+AGENT", "api.anthropic.com/v1/messages/count_tokens", "connect: host of secret AGENT", byMode},
		{"POST+AGENT", "api.anthropic.com/v1/files", byMode, byMode},
		{"POST+AGENT", "api.anthropic.com/v1/messages/../files", byMode, byMode},
		{"POST+other", "api.anthropic.com/v1/messages", byMode, byMode},
		{"POST+AGENT+other", "api.anthropic.com/v1/messages", byMode, byMode},
		{"POST+AGENT", "api.anthropic.com/api/event_logging/v2/batch", "block: built-in deny api.anthropic.com/api/event_logging", byMode},

		{"GET", "github.com/ada/shop/releases/download/v1/a.tgz", "connect: built-in read-only github.com", byMode},
		{"GET", "github.com/ada/shop", "connect: built-in read-only github.com", byMode},
		{"GET", "github.com/ada/shop/issues", byMode, byMode},
		{"GET", "storage.googleapis.com/chrome-for-testing-public/1/a.zip", "connect: built-in read-only storage.googleapis.com", byMode},
		{"GET", "storage.googleapis.com/a-strangers-bucket/x", byMode, byMode},
		{"GET", "nodejs.org/dist/index.json", "block: deny nodejs.org", same},
		{"inspected", "github.com:22", "block: built-in deny github.com:22", byMode},
		{"any", "telemetry.nextjs.org", "block: built-in deny telemetry.nextjs.org", byMode},
		{"inspected", "storybook.js.org", "connect: built-in: each request is judged", byMode},
		{"POST", "storybook.js.org/event-log", "block: built-in deny storybook.js.org/event-log", byMode},
		{"GET", "storybook.js.org/docs", byMode, byMode},
		{"any", "telemetry.vercel.com", "connect: allow telemetry.vercel.com", same},
	} {
		for mode, want := range map[Mode]string{ModeAsk: tt.inAsk, ModeDeny: tt.inDeny, ModeOff: "block: mode off"} {
			switch {
			case want == same:
				want = tt.inAsk
			case want == byMode && mode == ModeAsk:
				want = "ask: mode ask"
			case want == byMode:
				want = "block: mode deny"
			}
			p.Mode = mode
			if got := verdictOn(t, p, tt.use, tt.target); got != want {
				t.Errorf("%s %s in mode %s: %q, want %q", tt.use, tt.target, mode, got, want)
			}
		}
	}
}

func TestBuiltinRulesApplyInAskAloneAndCanBeTurnedOff(t *testing.T) {
	for want, p := range map[string]Policy{"ask: mode ask": {Mode: ModeAsk}, "connect: mode log": {Mode: ModeLog, Builtin: true}} {
		for _, target := range []string{"telemetry.nextjs.org/", "binaries.prisma.sh/a"} {
			if got := verdictOn(t, p, "GET", target); got != want {
				t.Errorf("%s: %q, want %q", target, got, want)
			}
		}
	}
}

func TestNoRuleForANameOpensAPrivateAddressToDownloads(t *testing.T) {
	p := Policy{Mode: ModeAsk, Builtin: true, Read: pathRules(t, "files.example.test"), Secrets: []Secret{{Name: "A", Hosts: hostRules(t, "api.example.test", "10.0.0.5")}}}
	for _, host := range []string{"files.example.test", "binaries.prisma.sh", "api.example.test", ""} {
		for _, addr := range []string{"10.0.0.5", "127.0.0.1", "169.254.169.254"} {
			c := Call{Host: host, Addr: netip.MustParseAddr(addr), Port: 443, Inspected: true}
			if v := p.Decide(c); v.Reason.Kind != ByPrivateAddress {
				t.Errorf("%s at %s: %v", host, addr, v)
			}
		}
	}
	p.Allow = hostRules(t, "10.0.0.5")
	if v := p.Decide(Call{Host: "files.example.test", Addr: netip.MustParseAddr("10.0.0.5"), Port: 443, Inspected: true}); v.Reason.Kind != ByReadRule {
		t.Errorf("with a rule for the address too: %v", v)
	}
}

func TestBuiltinRulesNameNoHostThatStrangersShare(t *testing.T) {
	// Anyone can own a part of these, and read or count the requests for it.
	shared := hostRules(t, "storage.googleapis.com", "github.com", "*.githubusercontent.com", "*.github.io", "*.jsdelivr.net",
		"*.amazonaws.com", "*.cloudfront.net", "*.azureedge.net", "*.windows.net", "*.r2.dev")
	all, seen := Policy{Mode: ModeAsk, Builtin: true}.BuiltinRules(), map[PathRule]bool{}
	for _, rule := range all.Read {
		if rule.host.subdomains || (!rule.HasPath() && slices.ContainsFunc(shared, func(s Rule) bool { return s.Covers(rule.host) })) {
			t.Errorf("%s is too wide", rule)
		}
	}
	for _, rule := range slices.Concat(all.Read, all.Block) {
		if rule.Reason == "" || seen[rule.PathRule] {
			t.Errorf("%s has no reason, or stands twice", rule)
		}
		seen[rule.PathRule] = true
	}
	if len(all.Read) == 0 || len(all.Block) == 0 {
		t.Error("a list is empty")
	}
}
