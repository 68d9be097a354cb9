package netpolicy

import (
	"fmt"
	"net/netip"
	"strings"
)

// isURL tells a pasted URL, with or without its scheme, from a CIDR range.
func isURL(s string) bool {
	if strings.Contains(s, "://") || strings.ContainsAny(s, "@?#") {
		return true
	}
	before, after, slash := strings.Cut(s, "/")
	_, err := netip.ParseAddr(before)
	return slash && (err != nil || after == "" || after[0] < '0' || after[0] > '9')
}

// authority returns the host and port of a URL.
func authority(url string) string {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	if i := strings.IndexAny(url, "/?#"); i >= 0 {
		url = url[:i]
	}
	return url[strings.LastIndexByte(url, '@')+1:]
}

// pathOf returns the path of a URL, without its query.
func pathOf(url string) string {
	if _, rest, ok := strings.Cut(url, "://"); ok {
		url = rest
	}
	url = url[:strings.IndexAny(url+"?", "?#")]
	return url[strings.IndexByte(url+"/", '/'):]
}

// withoutSecrets drops the password and query of a URL that is to be shown again.
func withoutSecrets(s string) string {
	if i := strings.IndexAny(s, "?#"); i >= 0 {
		s = s[:i+1] + "…"
	}
	if at := strings.LastIndexByte(s, '@'); at >= 0 {
		if scheme, _, ok := strings.Cut(s[:at], "://"); ok {
			return scheme + "://…" + s[at:]
		}
		return "…" + s[at:]
	}
	return s
}

// guesses returns what the author of the malformed s may have meant, likeliest
// first. The caller keeps the first that parses.
func guesses(s string) []string {
	s = strings.Trim(s, " \t\r\n\"',;")
	if isURL(s) {
		s = authority(s)
	}
	// One guess omits the port, which may be invalid or may follow a CIDR range.
	host, port, _ := splitPort(s)
	out := []string{s, joinPort(host, port), host}

	if fixed, ok := strings.CutSuffix(host, ".*"); ok {
		for strings.HasSuffix(fixed, ".*") {
			fixed = strings.TrimSuffix(fixed, ".*")
		}
		if n := strings.Count(fixed, ".") + 1; n < 4 {
			out = append(out, fmt.Sprintf("%s%s/%d", fixed, strings.Repeat(".0", 4-n), 8*n))
		}
	} else if i := strings.LastIndexByte(host, '*'); i >= 0 || strings.HasPrefix(host, ".") {
		out = append(out, joinPort("*."+strings.TrimLeft(host[i+1:], ".-"), port))
	}
	return out
}
