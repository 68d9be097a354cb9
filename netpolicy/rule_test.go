package netpolicy

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

func TestRulesHaveOneCanonicalForm(t *testing.T) {
	for text, want := range map[string]string{
		"\tAPI.Example.Test.\r\n": "api.example.test",
		"*.Example.test.:0443":    "*.example.test:443",
		"bücher.example":          "xn--bcher-kva.example",
		"*.BÜCHER。example。":       "*.xn--bcher-kva.example",
		"r3---a_b.example.test":   "r3---a_b.example.test",
		"3221225991":              "192.0.2.7",
		"0xC0.0.01007":            "192.0.2.7",
		"１９２.０.２.７":               "192.0.2.7",
		"[::ffff:192.0.2.7]:80":   "192.0.2.7:80",
		"64:ff9b::c000:207":       "192.0.2.7",
		"192.0.2.7/32":            "192.0.2.7",
		"10.1.2.3/8":              "10.0.0.0/8",
		"2001:DB8:0::1":           "2001:db8::1",
		"[2001:db8::1]":           "2001:db8::1",
		"[fe80::1%en0]:22":        "[fe80::1]:22",
		"2001:db8::/32":           "2001:db8::/32",
		"LOCALHOST.:5432":         "localhost:5432",
		"127.1:5432":              "localhost:5432",
		"[::1]:5432":              "localhost:5432",
		"1password.example.test":  "1password.example.test",
	} {
		if got := mustRules(t, text)[0]; got.String() != want || got != mustRules(t, want)[0] {
			t.Errorf("ParseRule(%q) = %v, want %v", text, got, want)
		}
	}
}

func TestMalformedRuleIsRefusedWithAFormThatWorks(t *testing.T) {
	for _, tt := range []struct{ text, cause, remedy string }{
		{"*example.com", "a wildcard must be a whole label", `"*.example.com"?`},
		{"a.*.example.com:443", "first label", `"*.example.com:443"?`},
		{".example.com", "1 to 63", `"*.example.com"?`},
		{"10.1.*.*", "first label", `"10.1.0.0/16"?`},
		{"*", "needs a domain", "fend net mode"},
		{"*.192.0.2.7", "before an address", "a rule looks like"},
		{"https://API.example.com/v1?key=hunter2", "not a URL", `"api.example.com"?`},
		{"https://ada:hunter2@example.com:8443/", "not a URL", `"example.com:8443"?`},
		{"example.com/path", "not a URL", `"example.com"?`},
		{"http://[2001:db8::1]:80/", "not a URL", `"[2001:db8::1]:80"?`},
		{"example.com:0", "1 to 65535", `"example.com"?`},
		{"example.com:65536", "1 to 65535", `"example.com"?`},
		{"example.com,", "cannot contain ','", `"example.com"?`},
		{"10.0.0.0/8:443", "CIDR", `"10.0.0.0/8"?`},
		{"10.0.0.0/33", "CIDR", "10.0.0.0/8"},
		{"::ffff:10.0.0.0/104", "stands for IPv4", `"10.0.0.0/8"?`},
		{"256.1.1.1", "IPv4", "a rule looks like"},
		{"1::2::3", "IPv6", "a rule looks like"},
		{"localhost", "needs a port", "localhost:5432"},
		{"", "missing", "a rule looks like"},
		{"a\x1b[2Jb", `cannot contain '\x1b'`, "a rule looks like"},
		{strings.Repeat("a.", 5000), "too long", "a rule looks like"},
	} {
		_, err := ParseRule(tt.text)
		if err == nil || !strings.Contains(err.Error(), tt.cause) || !strings.Contains(hint.Of(err), tt.remedy) {
			t.Errorf("ParseRule(%.40q): %v; hint %q; want %q and %q", tt.text, err, hint.Of(err), tt.cause, tt.remedy)
		} else if all := err.Error() + hint.Of(err); len(all) > 400 || strings.Contains(all, "hunter2") || strings.Contains(all, "\x1b") {
			t.Errorf("ParseRule(%.40q) repeats too much of its input: %q", tt.text, all)
		}
	}
}

func TestParseCall(t *testing.T) {
	for text, want := range map[string]string{
		"API.example.test.": "api.example.test:443",
		"0x7f.1:80":         "127.0.0.1:80",
		"2001:db8::1":       "[2001:db8::1]:443",
	} {
		if c, err := ParseCall(text); err != nil || c.String() != want {
			t.Errorf("ParseCall(%q) = %v, %v, want %v", text, c, err, want)
		}
	}
	for text, remedy := range map[string]string{"https://example.test/a": `"example.test"?`, "*.example.test": "one host"} {
		if _, err := ParseCall(text); !strings.Contains(hint.Of(err), remedy) {
			t.Errorf("ParseCall(%q): %v; hint %q, want %q", text, err, hint.Of(err), remedy)
		}
	}
}

func TestParseMode(t *testing.T) {
	for text, want := range map[string]Mode{"allow": ModeAllow, "ON": ModeLog, "log": ModeLog, "\tAsk\n": ModeAsk, "deny": ModeDeny, "off": ModeOff} {
		if got, err := ParseMode(text); got != want || err != nil {
			t.Errorf("ParseMode(%q) = %v, %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "unset", "strict"} {
		if _, err := ParseMode(text); !strings.Contains(hint.Of(err), "deny") {
			t.Errorf("ParseMode(%q): %v, want an error that lists the modes", text, err)
		}
	}
}

func FuzzParseRule(f *testing.F) {
	for _, seed := range []string{"*.bücher.example:443", "[::ffff:1.2.3.4]:80", "10.0.0.0/8", "https://a@b/c?d", "1.*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ParseRule(text)
		if err != nil {
			if hint.Of(err) == "" {
				t.Fatalf("%v: no hint", err)
			}
			return
		}
		if again, err := ParseRule(r.String()); again != r {
			t.Fatalf("%q became %v, which reads back as %v, %v", text, r, again, err)
		}
	})
}

func mustRules(t interface{ Fatal(...any) }, texts ...string) []Rule {
	rules := make([]Rule, len(texts))
	for i, text := range texts {
		var err error
		if rules[i], err = ParseRule(text); err != nil {
			t.Fatal(err)
		}
	}
	return rules
}
