package guest

import (
	"net"
	"net/netip"
)

// MTU is the largest MTU that a driver may give the guest's only network device.
const MTU = 65520

// A Link is one network namespace's attachment to the guest's Ethernet. Its
// hardware and IP addresses all follow from its number, and each side knows
// the other's, so there is no ARP, neighbour discovery or DHCP.
type Link uint16

const (
	// GatewayLink is the helper's end: the default route and the DNS server.
	GatewayLink Link = 1
	// SharedLink serves every command but installs, which get higher numbers.
	SharedLink Link = 2
	// MaxLink is the highest link.
	MaxLink Link = 0xfffe
)

// The links' address ranges. 240/4 is reserved and routed nowhere, so it can
// hide no address that a user wants to reach.
var (
	LinkPrefix4 = netip.MustParsePrefix("240.0.0.0/16")
	LinkPrefix6 = netip.MustParsePrefix("fdfe:4d00:fe4d::/112")
)

// MAC returns the link's hardware address.
func (l Link) MAC() net.HardwareAddr {
	return net.HardwareAddr{0x02, 0xfe, 0x4d, 0x00, byte(l >> 8), byte(l)}
}

// IPv4 returns the link's address in [LinkPrefix4].
func (l Link) IPv4() netip.Addr {
	a := LinkPrefix4.Addr().As4()
	a[2], a[3] = byte(l>>8), byte(l)
	return netip.AddrFrom4(a)
}

// IPv6 returns the link's address in [LinkPrefix6].
func (l Link) IPv6() netip.Addr {
	a := LinkPrefix6.Addr().As16()
	a[14], a[15] = byte(l>>8), byte(l)
	return netip.AddrFrom16(a)
}

// LinkOf returns the link that has the address a.
func LinkOf(a netip.Addr) (Link, bool) {
	if !LinkPrefix4.Contains(a) && !LinkPrefix6.Contains(a) {
		return 0, false
	}
	b := a.As16()
	return Link(b[14])<<8 | Link(b[15]), true
}

// HostLoopback stands for the host's loopback. The agent relays the guest's
// localhost:PORT to this address for each port that a rule opens.
var HostLoopback = netip.MustParseAddr("240.1.0.1")
