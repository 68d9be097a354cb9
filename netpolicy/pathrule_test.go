package netpolicy

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

func pathRules(t *testing.T, texts ...string) []PathRule {
	t.Helper()
	rules, err := ParsePathRules(texts)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestPathRuleHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Example.COM.":                "example.com",
		"example.com/":                "example.com",
		"example.com:8443//a//b/":     "example.com:8443/a/b",
		"example.com/%70ub/./x/../é":  "example.com/pub/%C3%A9",
		"*.example.com/*/releases":    "*.example.com/*/releases",
		"example.com/a$/b/$":          "example.com/a%24/b$",
		"example.com/%2A":             "example.com/%2A",
		"example.com/@scope%2fname":   "example.com/@scope%2Fname",
		"127.0.0.1:8080/files":        "localhost:8080/files",
		"[2001:db8::1]:443/files":     "[2001:db8::1]:443/files",
		"192.0.2.7/8/":                "192.0.2.7/8/",
		"example.com/Case/Is/Kept.js": "example.com/Case/Is/Kept.js",
	} {
		rule := pathRules(t, text)[0]
		if rule.String() != want || pathRules(t, want)[0] != rule {
			t.Errorf("%q reads as %q, want %q", text, rule, want)
		}
	}
}

func TestMalformedPathRuleGetsARemedy(t *testing.T) {
	for text, want := range map[string]string{
		"https://example.com/pub/":            `did you mean "example.com/pub"?`,
		"https://ada:hunter2@example.com/pub": `did you mean "example.com/pub"?`,
		"example.com/pub?key=hunter2":         `did you mean "example.com/pub"?`,
		"example.com/pub/**":                  `did you mean "example.com/pub"?`,
		`"example.com/pub",`:                  `did you mean "example.com/pub"?`,
		"example.com/*.zip":                   "looks like",
		"example.com/$":                       "looks like",
		"example.com/a b":                     "looks like",
		"example.com/pub\u200b":               "looks like",
		"example.com/../x":                    "looks like",
		"example.com/a/..%2fb":                "looks like",
		"10.0.0.0/8":                          "name one host",
		"localhost/pub":                       "name one port",
		"/pub":                                "looks like",
		"":                                    "looks like",
	} {
		_, err := ParsePathRule(text)
		if err == nil || !strings.Contains(hint.Of(err), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, with the hint %q; want %q", text, err, hint.Of(err), want)
		}
	}
}

func TestPathIsAPrefixOfWholeSegments(t *testing.T) {
	for rule, paths := range map[string]struct{ in, out string }{
		"example.com/pub": {
			in: `/pub /pub/ /pub/a/b.tgz /%70ub/a /pub/a/../b /pub/./a /mine/../pub/a /pub//a /pub/@scope%2fname /pub/a..b /pub/a;b /pub/a%20b /pub/%C3%A9`,
			out: `/ /public /PUB/a //pub/a pub/a * /pub%2fa /pub;x/a /pub./a /pub/.. /pub/../mine /pub/a/../../mine /../pub/a /pub//../mine
				/pub/%2e%2e/mine /pub/%2E./mine /pub/.%2e/mine /pub/..%2fmine /pub/%2e%2e%2fmine /pub/..%5cmine /pub/..\mine /pub/a\..\..\mine
				/pub/%252e%252e/mine /pub/..%252fmine /pub/%25252e%25252e/mine /pub/%2525252e%2525252e/mine /pub/..;/mine /pub/..;x=1/mine
				/pub/..%3b/mine /pub/..%00/mine /pub/..%20/mine /pub/..+/mine /pub/.%09./mine /pub/.../mine /pub/..%3f/mine /pub/..%23/mine
				/pub/%c0%ae%c0%ae/mine /pub/..%c0%afmine /pub/%u002e%u002e/mine /pub/%25u002e%25u002e/mine /pub/%ef%bc%8e%ef%bc%8e/mine
				/pub/．．/mine /pub/%e2%80%a5/mine /pub/..%ef%bc%8fmine /pub/%%32%65%%32%65/mine`,
		},
		"example.com/*/*/archive": {
			in:  `/ada/shop/archive/main.zip /ada/shop.git/archive`,
			out: `/ada/archive /ada//archive /ada/shop/issues /ada/shop%2Fissues/archive /ada/shop%252Fissues/archive /ada/shop/archive/../issues /ada/../archive`,
		},
		"example.com/*/*$": {in: `/ada/shop /ada/shop/ /ada/shop/a/..`, out: `/ada /ada/ /ada/shop/issues /ada/shop// /ada/shop%2Fissues`},
		"example.com":      {in: `/ /any/../thing /pub/..%2fmine`},
	} {
		r := pathRules(t, rule)[0]
		for covered, list := range map[bool]string{true: paths.in, false: paths.out} {
			for path := range strings.FieldsSeq(list) {
				if r.CoversPath(path) != covered {
					t.Errorf("%s covers %s: %v, want %v", rule, path, !covered, covered)
				}
			}
		}
	}
}

func TestResolvedPathKeepsTheSpellingOfItsNames(t *testing.T) {
	for path, want := range map[string]string{
		"/mine/%2e%2E/p%75b/./a%2Fb": "/p%75b/a%2Fb", "/a/b/..": "/a/", "/a/.": "/a/", "/a//b/": "/a//b/", "/": "/",
	} {
		if got, ok := ResolvePath(path); got != want || !ok {
			t.Errorf("%s resolves to %q, want %q", path, got, want)
		}
	}
}
