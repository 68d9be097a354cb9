// Package readonly enforces read-only rules on HTTP requests: it tells a download from any
// other request, and strips a download of the headers that it does not need. Package
// netpolicy decides which hosts may be downloaded from. Start at [IsPlainDownload].
package readonly

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/fend-dev/fend/netpolicy"
)

// Path returns r's path as it would be sent.
func Path(r *http.Request) string {
	path, _, _ := strings.Cut(r.URL.RequestURI(), "?")
	return path
}

// IsPlainDownload reports whether r is a GET or a HEAD with no body, and asks to
// become neither another method nor another protocol.
func IsPlainDownload(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0 && !overridesMethodOrProtocol(r)
}

func overridesMethodOrProtocol(r *http.Request) bool {
	for name := range r.Header {
		if name == "Upgrade" || strings.Contains(strings.ToLower(name), "method") {
			return true
		}
	}
	return queryHas(r.URL, "method", "httpmethod", "xhttpmethod", "xhttpmethodoverride", "httpheaders")
}

// queryHas reports whether a parameter has one of names, whatever its case and punctuation.
func queryHas(u *url.URL, names ...string) bool {
	for pair := range strings.FieldsFuncSeq(u.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
		raw, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(raw)
		if err != nil || slices.Contains(names, letters(name)) {
			return true
		}
	}
	return false
}

func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// downloadHeaders are those that clients and browsers need for a download.
var (
	downloadHeaders = []string{
		"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Git-Protocol", "If-Match", "If-Modified-Since",
		"If-None-Match", "If-Range", "If-Unmodified-Since", "Origin", "Pragma", "Range", "User-Agent",
	}
	bodyHeaders = []string{"Content-Encoding", "Content-Type"}
)

// KeepDownloadHeaders drops every header that a download does not need, since a
// server may take a credential in a header of any name.
func KeepDownloadHeaders(r *http.Request) {
	r.Trailer = nil
	for name := range r.Header {
		if !slices.Contains(downloadHeaders, name) && (r.ContentLength == 0 || !slices.Contains(bodyHeaders, name)) {
			delete(r.Header, name)
		}
	}
}

// SendResolvedPath removes the dot segments from r's path, so that the server
// gets the path that the rule was compared with.
func SendResolvedPath(r *http.Request) {
	path := Path(r)
	resolved, ok := netpolicy.ResolvePath(path)
	if !ok || resolved == path {
		return
	}
	u := *r.URL
	u.Path, _ = url.PathUnescape(resolved) // ResolvePath has decoded each segment
	u.RawPath, u.Opaque = resolved, ""
	r.URL = &u
}

// TrimAnswer drops two response headers that would break the client's next download: a
// cookie, which would come back as a credential, and an offer of HTTP/3, which the gateway
// cannot inspect.
func TrimAnswer(res *http.Response) {
	res.Header.Del("Set-Cookie")
	res.Header.Del("Alt-Svc")
}
