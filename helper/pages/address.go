package pages

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/netpolicy"
)

// A Page is a URL in a form that fend and every browser interpret in the same way.
type Page struct {
	Scheme string
	// Call has the host in its canonical form, and the port.
	netpolicy.Call
	// rest is the path, the query and the fragment.
	rest string
}

var (
	defaultPorts = map[string]uint16{"http": 80, "https": 443}

	errScheme = errors.New("only https pages and the command's own ports can be opened")
)

// parse splits a URL without net/url, since browsers differ from that, and from each other, about
// backslashes, blanks and the spellings of a host.
func parse(address string) (Page, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	p := Page{Scheme: strings.ToLower(scheme)}
	port, known := defaultPorts[p.Scheme]
	if !known {
		return p, errScheme
	}
	end := strings.IndexAny(rest+"/", "/?#")
	if strings.Contains(rest[:end], "@") {
		return p, errors.New("a user name can disguise its host")
	}
	authority, err := url.Parse("//" + rest[:end])
	if err != nil {
		return p, errors.New("its host is not valid")
	}
	if authority.Port() != "" {
		number, err := strconv.ParseUint(authority.Port(), 10, 16)
		if port = uint16(number); err != nil || port == 0 {
			return p, errors.New("its port is not valid")
		}
	}
	if p.Call, err = netpolicy.NewCall(authority.Hostname(), port); err != nil {
		return p, errors.New("its host is not valid")
	}
	if p.rest = escape(rest[end:]); len(p.String()) > api.MaxURL {
		return p, fmt.Errorf("a URL can have %d characters at most", api.MaxURL)
	}
	if p.Scheme != "https" && !p.isLocal() {
		return p, errScheme
	}
	return p, nil
}

// escape leaves only the characters that RFC 3986 has, so the result is one word of plain text.
func escape(rest string) string {
	var out strings.Builder
	for _, b := range []byte(rest) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// isLocal reports whether a browser takes the host for its own machine.
func (p Page) isLocal() bool {
	return strings.HasSuffix("."+p.Host, "."+netpolicy.Localhost) || p.Addr.IsLoopback() || p.Addr.IsUnspecified()
}

// forwardedTo returns a local page at the host's port. Its host stays if a
// forwarded port answers there, since cookies and logins go by that name.
func (p Page) forwardedTo(port uint16) Page {
	if p.Addr.IsValid() && p.Addr != netip.IPv6Loopback() && p.Addr != netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		p.Call = netpolicy.Call{Host: netpolicy.Localhost}
	}
	p.Port = port
	return p
}

func (p Page) String() string {
	authority := net.JoinHostPort(p.Target(), strconv.Itoa(int(p.Port)))
	return p.Scheme + "://" + strings.TrimSuffix(authority, fmt.Sprint(":", defaultPorts[p.Scheme])) + p.rest
}
