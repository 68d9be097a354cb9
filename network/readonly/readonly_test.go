package readonly

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fend-dev/fend/network/inject"
)

// request reads "METHOD TARGET", and then a header on each line.
func request(head, body string) *http.Request {
	lines := strings.Split(head, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func TestOnlyABareGetOrHeadIsAPlainDownload(t *testing.T) {
	for head, want := range map[string]bool{
		"GET /a?v=1\nRange: bytes=0-": true, "HEAD /a": true,
		"POST /a": false, "OPTIONS /a": false, "get /a": false, "GET /a\nUpgrade: websocket": false,
		"GET /a\nX-HTTP-Method-Override: PUT": false, "GET /a?_method=PUT": false, "GET /a?%24httpMethod=PUT": false, "GET /a?%zz=1": false,
	} {
		if got := IsPlainDownload(request(head, "")); got != want {
			t.Errorf("%q: %v, want %v", head, got, want)
		}
	}
	chunked := request("GET /a", "")
	chunked.ContentLength = -1
	if IsPlainDownload(request("GET /a", "x")) || IsPlainDownload(chunked) {
		t.Error("a GET with a body is a download")
	}
}

func TestCredentialsAreToldFromPlaceholders(t *testing.T) {
	p := string(inject.NewPlaceholder())
	basic := func(pair string) string {
		return "GET /\nAuthorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
	}
	const theirs = "sk_live_0123456789abcdefghij"
	for head, want := range map[string]string{
		"GET /?page_token=2&sig=x&jwt=y\nAuthorization: \nIdempotency-Key: 1\nNpm-Auth-Type: web": "0 false",
		"GET /\nAuthorization: Bearer ghp_" + p:                                                   "1 false",
		"GET /\nAuthorization: Token token=\"" + p + "\"":                                         "1 false",
		"GET /\nX-Team: " + p:                                                    "1 false",
		basic("x-access-token:" + p):                                             "1 false",
		basic("ada.lovelace@a-long-name.example.test:" + p):                      "1 false",
		basic(p + ":"):                                                           "1 false",
		"GET /\nUser-Agent: " + p:                                                "0 false",
		"GET /\nAuthorization: Bearer " + theirs:                                 "0 true",
		"GET /\nAuthorization: Bearer " + theirs + "," + p:                       "0 true",
		"GET /\nCookie: s=" + theirs + "; t=" + p:                                "0 true",
		"GET /\nPrivate-Token: " + theirs:                                        "0 true",
		"GET /?Access_Token=" + theirs:                                           "0 true",
		basic(theirs + ":" + p):                                                  "0 true",
		basic(p + ":" + theirs):                                                  "0 true",
		"GET /\nAuthorization: Bearer " + p + "\nX-Api-Key: " + theirs:           "1 true",
		"GET /\nAuthorization: " + theirs + "\nAuthorization: Bearer " + p:       "1 true",
		"GET /chat.postMessage?token=" + theirs + "\nAuthorization: Bearer " + p: "1 true",
	} {
		placeholders, other := Credentials(request(head, ""))
		if got := fmt.Sprint(len(placeholders), other); got != want {
			t.Errorf("%q: %s, want %s", head, got, want)
		}
	}
}

func TestAFetchHoldsNothingButGitsOwnLines(t *testing.T) {
	lines := func(texts ...string) (body string) {
		for _, text := range texts {
			body += fmt.Sprintf("%04x%s\n", len(text)+5, text)
		}
		return body
	}
	packed := func(text string) string {
		var b bytes.Buffer
		w := gzip.NewWriter(&b)
		_, _ = io.WriteString(w, text)
		w.Close()
		return b.String()
	}
	id := strings.Repeat("ab", 20)
	fetch := lines("command=fetch", "agent=git/2.47.3", "object-format=sha1") + "0001" + lines("thin-pack", "deepen 1", "want "+id, "have "+id, "done") + "0000"
	const head, gzipped = "POST /a.git/git-upload-pack\nContent-Type: application/x-git-upload-pack-request", "\nContent-Encoding: gzip"
	for _, tt := range []struct {
		head, body string
		want       bool
	}{
		{head, fetch, true},
		{head + gzipped, packed(fetch), true},
		{head, lines("command=ls-refs") + "0001" + lines("peel", "symrefs", "ref-prefix refs/heads/") + "0000", true},
		{head, lines("want "+id+" multi_ack_detailed side-band-64k agent=git/2.20") + "0000" + lines("done"), true},
		{head, "0000", true},
		{head, "API_KEY=made-up\n", false},
		{head, lines("API_KEY=made-up"), false},
		{head, lines("server-option=made-up"), false},
		{head, fetch + "x", false},
		{head, "0003", false},
		{head, "ffffdone", false},
		{head + gzipped, fetch, false},
		{head + gzipped, packed(fetch) + "API_KEY=made-up", false},
		{head + gzipped, packed(strings.Repeat("0000", MaxGitFetch)), false},
		{head, strings.Repeat("0000", MaxGitFetch/4+10), false},
		{strings.Replace(head, "upload", "receive", 2), fetch, false},
		{"POST /a.git/git-upload-pack", fetch, false},
	} {
		r := request(tt.head, tt.body)
		if got := ClaimsGitFetch(r) && IsGitFetch(r); got != tt.want {
			t.Errorf("%q with %.80q: %v, want %v", tt.head, tt.body, got, tt.want)
		}
		if rest, err := io.ReadAll(r.Body); err != nil || string(rest) != tt.body {
			t.Errorf("%.80q cannot be read again: %v", tt.body, err)
		}
	}
}
