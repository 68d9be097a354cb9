package netpolicy

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// A Call is an attempt to reach a host. A call by name is decided twice: with
// Host alone before the name may be resolved, then with each Addr that it has.
type Call struct {
	// Host is the name that was asked for, in any spelling, or empty.
	Host string
	// Addr is the address to be dialled, if it is known.
	Addr netip.Addr
	// Port is zero for a DNS question, which is allowed if any port of Host is.
	Port uint16
	// LocalAddrs are the addresses of the machine that dials. They count as private.
	LocalAddrs []netip.Addr
	// BesideRegistry marks a request to a registry's host whose path is outside the registry,
	// such as a git fetch from a GitLab that also serves packages. The host then gets no
	// access for being a registry.
	BesideRegistry bool
	// Redirected marks a download that fend makes on the host because a registry redirected
	// an archive there, as to a CDN.
	Redirected bool
	// Inspected says that the gateway will check each HTTP request of the connection against
	// the policy. Read-only rules and secrets allow only inspected calls.
	Inspected bool
	// Plain marks an inspected connection without TLS. Secrets are never sent over one.
	Plain bool
	// Request is set where the call is one request of an inspected connection.
	Request *Request
}

// NewCall returns a call to host, with Host set if that is a name, in its
// canonical form, and Addr if it is any spelling of an address.
func NewCall(host string, port uint16) (Call, error) {
	name, addr, err := parseHost(host)
	if err != nil {
		return Call{}, fmt.Errorf("host %s: %w", quote(host), err)
	}
	return Call{Host: name, Addr: addr, Port: port}, nil
}

// ParseCall reads HOST[:PORT]. The port is 443 unless s gives one.
func ParseCall(s string) (Call, error) {
	c, err := parseCall(strings.TrimSpace(s))
	if err == nil {
		return c, nil
	}
	err = fmt.Errorf("host %s: %w", quote(withoutSecrets(s)), err)
	for _, guess := range guesses(s) {
		if _, guessErr := parseCall(guess); guessErr == nil {
			return Call{}, hint.Wrap(err, "did you mean %q?", guess)
		}
	}
	return Call{}, hint.Wrap(err, "give one host and perhaps a port, such as api.example.com:443")
}

// ParseTarget reads HOST[:PORT][/PATH].
func ParseTarget(s string) (c Call, path string, err error) {
	host, path, found := strings.Cut(strings.TrimSpace(s), "/")
	if _, notRange := netip.ParsePrefix(s); !found || notRange == nil || strings.HasSuffix(host, ":") {
		c, err = ParseCall(s)
		return c, "", err
	}
	c, err = ParseCall(host)
	return c, pathOf("/" + path), err
}

func parseCall(s string) (Call, error) {
	if isURL(s) {
		return Call{}, errURL
	}
	host, port, err := splitPort(s)
	if err != nil {
		return Call{}, err
	}
	if port == 0 {
		port = httpsPort
	}
	name, addr, err := parseHost(host)
	return Call{Host: name, Addr: addr, Port: port}, err
}

// Target returns the call's name, or its address if it has none.
func (c Call) Target() string {
	if c.Host == "" && c.Addr.IsValid() {
		return c.Addr.String()
	}
	return c.Host
}

// String returns the call as HOST:PORT.
func (c Call) String() string { return joinPort(c.Target(), c.Port) }

// normalized returns c with its host and address in the canonical form that rules use. It
// reports false if c has no valid host or address.
func (c Call) normalized() (Call, bool) {
	if c.Host != "" {
		name, addr, err := parseHost(c.Host)
		if err != nil {
			return c, false
		}
		c.Host = name
		if !c.Addr.IsValid() {
			c.Addr = addr
		}
	}
	c.Addr = canonical(c.Addr)
	return c, c.Host != "" || c.Addr.IsValid()
}
