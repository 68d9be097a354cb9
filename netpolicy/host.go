package netpolicy

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// Localhost is the [Call.Host] of a call to the host's own loopback.
const Localhost = "localhost"

const (
	maxNameLength  = 253
	maxLabelLength = 63
	// maxInputLength leaves room for a longest name written in four-byte characters.
	maxInputLength = 1024
)

// Real hosts have underscores, and hyphens where the standard forbids them.
var international = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// parseHost returns either the canonical name that s spells, or its address.
func parseHost(s string) (name string, addr netip.Addr, err error) {
	if len(s) > maxInputLength {
		return "", addr, errors.New("the name is too long")
	}
	if strings.Contains(s, ":") {
		if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
			s = s[1 : len(s)-1]
		}
		if addr, err = netip.ParseAddr(s); err != nil {
			return "", addr, errors.New("not a valid IPv6 address")
		}
		return "", addr.WithZone("").Unmap(), nil
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		valid := utf8.ValidString(s)
		if s, err = international.ToASCII(s); err != nil || !valid {
			return "", addr, errors.New("not a valid international name")
		}
	}
	name = strings.TrimSuffix(strings.ToLower(s), ".")
	if err := checkName(name); err != nil {
		return "", addr, err
	}
	if !endsInNumber(name) {
		return name, addr, nil
	}
	addr, ok := parseIPv4(name)
	if !ok {
		return "", addr, errors.New("not a valid IPv4 address")
	}
	return "", addr, nil
}

func checkName(name string) error {
	if name == "" {
		return errors.New("the host is missing")
	}
	if len(name) > maxNameLength {
		return errors.New("the name is too long")
	}
	for _, r := range name {
		if !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-_.", r) {
			return fmt.Errorf("a host name cannot contain %q", r)
		}
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabelLength {
			return errors.New("each part of a name must have 1 to 63 characters")
		}
	}
	return nil
}

// splitPort cuts an optional port off s, which may be a bare IPv6 address.
func splitPort(s string) (host string, port uint16, err error) {
	i := strings.LastIndexByte(s, ':')
	if i < 0 || (strings.Count(s, ":") > 1 && s[max(i-1, 0)] != ']') {
		return s, 0, nil
	}
	n, err := strconv.ParseUint(s[i+1:], 10, 16)
	if err != nil || n == 0 {
		return s[:i], 0, errors.New("the port must be a number from 1 to 65535")
	}
	return s[:i], uint16(n), nil
}

func joinPort(host string, port uint16) string {
	if port == 0 {
		return host
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(int(port))
}

// quote shortens and escapes invalid input for an error message.
func quote(s string) string { return fmt.Sprintf("%.100q", s) }
