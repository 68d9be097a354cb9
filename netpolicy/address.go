package netpolicy

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// ipv4Embeddings are the IPv6 ranges whose addresses hold an IPv4 address right after the
// prefix. A connection to such an address reaches that IPv4 address.
var ipv4Embeddings = prefixes(
	"::ffff:0:0/96",   // IPv4-mapped
	"::ffff:0:0:0/96", // IPv4-translated
	"::/96",           // IPv4-compatible
	"64:ff9b::/96",    // NAT64
	"2002::/16",       // 6to4
)

var (
	privateRanges = prefixes(
		"0.0.0.0/8", // dialling 0.0.0.0 reaches the loopback
		"10.0.0.0/8",
		"100.64.0.0/10",
		"127.0.0.0/8",
		"169.254.0.0/16",
		"172.16.0.0/12",
		"192.0.0.0/24",
		"192.168.0.0/16",
		"224.0.0.0/3", // multicast, reserved and broadcast
		"2001::/32",   // Teredo tunnels to any IPv4 address
	)
	// Loopback, link-local, ULA, multicast and local NAT64 all lie outside this.
	globalUnicast6 = netip.MustParsePrefix("2000::/3")

	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
)

func prefixes(texts ...string) []netip.Prefix {
	out := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		out[i] = netip.MustParsePrefix(text)
	}
	return out
}

// canonical returns the form of a that rules are matched against: without a zone, and as
// IPv4 if it embeds an IPv4 address.
func canonical(a netip.Addr) netip.Addr {
	a = a.WithZone("")
	if a == netip.IPv6Loopback() || a == netip.IPv6Unspecified() {
		return a
	}
	for _, e := range ipv4Embeddings {
		if e.Contains(a) {
			return embedded(a, e)
		}
	}
	return a
}

func embedded(a netip.Addr, embedding netip.Prefix) netip.Addr {
	b := a.As16()
	return netip.AddrFrom4([4]byte(b[embedding.Bits()/8:]))
}

// isPrivate reports whether the canonical address a is outside the public internet, or is
// one of this machine's own (local). In every mode, a call to such an address needs a rule
// that names it.
func isPrivate(a netip.Addr, local []netip.Addr) bool {
	return (a.Is6() && !globalUnicast6.Contains(a)) ||
		slices.ContainsFunc(privateRanges, func(p netip.Prefix) bool { return p.Contains(a) }) ||
		slices.ContainsFunc(local, func(own netip.Addr) bool { return canonical(own) == a })
}

// isLocalhost reports whether a is one of the two addresses of the name localhost.
func isLocalhost(a netip.Addr) bool { return a == loopback4 || a == netip.IPv6Loopback() }

// parseIPv4 reads every form that inet_aton does: one to four numbers in
// decimal, octal or hex, of which the last fills the remaining bytes.
func parseIPv4(s string) (netip.Addr, bool) {
	parts := strings.Split(s, ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var b [4]byte
	for i, part := range parts {
		width := 1
		if i == len(parts)-1 {
			width = 4 - i
		}
		digits, base := splitBase(part)
		n, err := strconv.ParseUint(digits, base, 8*width)
		if err != nil {
			return netip.Addr{}, false
		}
		for j := i + width - 1; j >= i; j-- {
			b[j], n = byte(n), n>>8
		}
	}
	return netip.AddrFrom4(b), true
}

func splitBase(s string) (digits string, base int) {
	if hex, ok := strings.CutPrefix(s, "0x"); ok {
		return "0" + hex, 16
	}
	if strings.HasPrefix(s, "0") {
		return s, 8
	}
	return s, 10
}

// endsInNumber reports whether resolvers and URL parsers would read name as an IPv4 address,
// as they do "127.1".
func endsInNumber(name string) bool {
	last := name[strings.LastIndexByte(name, '.')+1:]
	if hex, ok := strings.CutPrefix(last, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(last, "0123456789") == ""
}
