package readonly

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// MaxGitFetch bounds the request of a fetch, packed or not. It has room for about 80,000 commit IDs.
const MaxGitFetch = 4 << 20

// ClaimsGitFetch reports whether r's method, path and headers are those of a git fetch.
// [IsGitFetch] checks the body.
func ClaimsGitFetch(r *http.Request) bool {
	return r.Method == http.MethodPost && r.Body != nil && r.URL.RawQuery == "" && !overridesMethodOrProtocol(r) &&
		strings.HasSuffix(Path(r), "/git-upload-pack") && r.Header.Get("Content-Type") == "application/x-git-upload-pack-request"
}

// IsGitFetch reports whether r's body is a fetch's and nothing else. It holds up
// to [MaxGitFetch] bytes of it in memory, and leaves all of it to be read again.
func IsGitFetch(r *http.Request) bool {
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxGitFetch+1))
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), r.Body), r.Body}
	if err != nil || len(body) > MaxGitFetch {
		return false
	}
	if r.Header["Content-Encoding"] != nil {
		unpacked, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return false
		}
		if body, err = io.ReadAll(io.LimitReader(unpacked, MaxGitFetch+1)); err != nil || len(body) > MaxGitFetch {
			return false
		}
	}
	return onlyFetchLines(body)
}

// fetchLine is what a client says in versions 0 to 2 of git's protocol for a fetch.
var fetchLine = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`(?:want|have|shallow) [0-9a-f]{40}(?:[0-9a-f]{24})?(?: [ -~]{0,500})?`,
	`command=(?:ls-refs|fetch|bundle-uri)`,
	`(?:agent|object-format|session-id)=[!-~]{1,200}`,
	`(?:ref-prefix|want-ref|deepen-not|filter|packfile-uris) [^\x00-\x20]{1,255}`,
	`(?:deepen|deepen-since) [0-9]{1,20}`,
	`done|peel|symrefs|unborn|thin-pack|no-progress|include-tag|ofs-delta|deepen-relative|sideband-all|wait-for-done`,
}, "|") + `)\n?$`)

// onlyFetchLines reads git's pkt-line format: each line follows its length, in four hex digits.
func onlyFetchLines(body []byte) bool {
	const prefix = 4
	for len(body) >= prefix {
		length, err := strconv.ParseUint(string(body[:prefix]), 16, 16)
		switch {
		case err != nil || int(length) > len(body):
			return false
		case length <= 2: // the end of a section
			length = prefix
		case length <= prefix || !fetchLine.Match(body[prefix:length]):
			return false
		}
		body = body[length:]
	}
	return len(body) == 0
}
