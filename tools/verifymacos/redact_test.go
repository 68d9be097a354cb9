package main

import "testing"

func TestRedactionLeavesOnlyWhatIsNotPrivate(t *testing.T) {
	redact := newRedactor(map[string]string{
		"/Users/al": "<home>", "/Users/al/Acme Corp/fend": "<checkout>", "al": "<user>", "Als-MacBook": "<host>", "": "<nothing>", "/": "<tmp>",
	})
	for text, want := range map[string]string{
		"open /Users/al/Acme Corp/fend/bin/fend: denied":           "open <checkout>/bin/fend: denied",
		"read /Users/al/clients/Secret Name/x: denied":             "read <path>: denied",
		`"/Volumes/Client Work/x" and /private/var/folders/k3/T/a`: `"<path>" and <path>`,
		"/Users/alice/x":                                   "<path>",
		"<scratch>/home/.npmrc":                            "<scratch>/home/.npmrc",
		"Al also is on als-macbook.local":                  "<user> also is on <host>.local",
		`Get "https://me:pw@mirror.corp.test:8443/x"`:      `Get "https://<host>/x"`,
		"lookup proxy.corp.test on 10.1.2.3:53: timeout":   "lookup <host> on <host>: timeout",
		"dial tcp [2001:db8::1]:443, or a.corp.test:443":   "dial tcp <host>:443, or <host>",
		"valid for a.corp.test, *.corp.test, not b.test":   "valid for <host>",
		"https://localhost:4000/ at 127.0.0.1, fend 0.2.0": "https://localhost:4000/ at 127.0.0.1, fend 0.2.0",
		"unlisted.example.test:443 from /usr/bin/curl":     "unlisted.example.test:443 from /usr/bin/curl",
	} {
		if got := redact(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}
