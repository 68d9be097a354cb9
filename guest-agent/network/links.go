//go:build linux

// Package network configures the guest's network namespaces: one shared by all commands, and
// one for each install. It relays the host's loopback ports into them, and finds the socket
// behind a connection. Start at [Up] and [Links.Join].
package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/guest-agent/sockets"
)

const (
	deviceName    = "eth0"
	installDevice = "eth1"
)

// Links is the set of the guest's network namespaces.
type Links struct {
	device netlink.Link

	mu     sync.Mutex
	spaces map[guest.Link]*Namespace
	// deleting is read-locked while a link's device is being deleted. Until that is done, the
	// kernel refuses to give its hardware address to a new device.
	deleting sync.RWMutex
}

// Up configures the shared link, in the agent's own namespace.
func Up() (*Links, error) {
	device, err := netlink.LinkByName(deviceName)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", deviceName, err)
	}
	if err := netlink.LinkSetHardwareAddr(device, guest.SharedLink.MAC()); err != nil {
		return nil, fmt.Errorf("set the hardware address: %w", err)
	}
	shared := &Namespace{}
	if err := shared.configure(guest.SharedLink); err != nil {
		return nil, err
	}
	return &Links{device: device, spaces: map[guest.Link]*Namespace{guest.SharedLink: shared}}, nil
}

// Join returns the namespace of link, which it creates unless link is the
// shared one. Call leave when the command that needs it has ended.
func (l *Links) Join(link guest.Link) (space *Namespace, leave func(), err error) {
	if link == guest.SharedLink {
		return l.lookup(link), func() {}, nil
	}
	if space, err = newNamespace(); err != nil {
		return nil, nil, err
	}
	l.deleting.Lock()
	defer l.deleting.Unlock()
	// In private mode a macvlan reaches the gateway, and no other link.
	err = netlink.LinkAdd(&netlink.Macvlan{
		Mode: netlink.MACVLAN_MODE_PRIVATE,
		LinkAttrs: netlink.LinkAttrs{
			Name: installDevice, ParentIndex: l.device.Attrs().Index, HardwareAddr: link.MAC(),
			Namespace: netlink.NsFd(space.file.Fd()), TxQLen: -1,
		},
	})
	if err == nil {
		err = space.Do(func() error { return space.configure(link) })
	}
	if err != nil {
		space.close()
		return nil, nil, fmt.Errorf("give the install a network of its own, which needs the kernel's macvlan module: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spaces[link] = space
	return space, func() {
		l.mu.Lock()
		delete(l.spaces, link)
		l.mu.Unlock()
		l.deleting.RLock()
		go func() { // the kernel takes tens of milliseconds, which the command's end need not wait for
			defer l.deleting.RUnlock()
			_ = space.Do(func() error {
				return netlink.LinkDel(&netlink.Macvlan{LinkAttrs: netlink.LinkAttrs{Name: installDevice}})
			})
			space.close()
		}()
	}, nil
}

// SocketInode returns the inode of the socket on link that has the given ends.
// For a connection to the host's loopback, that is the command's own socket.
func (l *Links) SocketInode(link guest.Link, protocol string, local, remote netip.AddrPort) (uint32, bool) {
	space := l.lookup(link)
	if space == nil {
		return 0, false
	}
	if remote.Addr() == guest.HostLoopback {
		if conn, ok := space.relayedFrom(local.Port()); ok {
			local, remote = conn.client, conn.server
		}
	}
	return space.sockets.Inode(protocol, local, remote)
}

func (l *Links) lookup(link guest.Link) *Namespace {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spaces[link]
}

// configure gives the calling thread's namespace the addresses of link.
func (n *Namespace) configure(link guest.Link) error {
	nl, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer nl.Close()
	devices, err := nl.LinkList()
	if err != nil {
		return err
	}
	// As on a Mac, anyone may listen on a low port.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0); err != nil {
		return err
	}
	for _, device := range devices {
		switch {
		case device.Attrs().Flags&net.FlagLoopback != 0:
			err = nl.LinkSetUp(device)
		case device.Attrs().HardwareAddr.String() == link.MAC().String():
			err = configureDevice(nl, device, link)
		}
		if err != nil {
			return fmt.Errorf("configure %s: %w", device.Attrs().Name, err)
		}
	}
	if n.sockets, err = sockets.Open(); err != nil {
		return err
	}
	n.refusals = &refusals{listening: n.sockets.Listening, pending: map[uint16]*refusal{}}
	n.handshakes = followHandshakes(n.refusals.answered)
	n.refusals.catchUp = n.handshakes.catchUp
	return nil
}

func configureDevice(nl *netlink.Handle, device netlink.Link, link guest.Link) error {
	// Send no router solicitations: no router answers, and each would wake an idle helper. The
	// file is absent without IPv6.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+device.Attrs().Name+"/router_solicitations", []byte("0"), 0)
	// The device has the MTU that the driver chose, and an install's inherits it.
	if err := nl.LinkSetUp(device); err != nil {
		return err
	}
	if err := addFamily(nl, device, link.IPv4(), guest.GatewayLink.IPv4()); err != nil {
		return err
	}
	err := addFamily(nl, device, link.IPv6(), guest.GatewayLink.IPv6())
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EACCES) {
		return nil // the kernel has IPv6 turned off
	}
	return err
}

// addFamily makes the gateway the only neighbour. A call to another link then
// goes there, and is refused at once and logged, instead of waiting for ARP.
func addFamily(nl *netlink.Handle, device netlink.Link, own, gateway netip.Addr) error {
	index := device.Attrs().Index
	if err := nl.AddrAdd(device, &netlink.Addr{IPNet: hostPrefix(own), Flags: unix.IFA_F_NODAD}); err != nil {
		return err
	}
	err := nl.NeighAdd(&netlink.Neigh{
		LinkIndex: index, State: netlink.NUD_PERMANENT, IP: gateway.AsSlice(), HardwareAddr: guest.GatewayLink.MAC(),
	})
	if err != nil {
		return err
	}
	if err := nl.RouteAdd(&netlink.Route{LinkIndex: index, Dst: hostPrefix(gateway), Scope: netlink.SCOPE_LINK}); err != nil {
		return err
	}
	return nl.RouteAdd(&netlink.Route{LinkIndex: index, Gw: gateway.AsSlice()})
}

func hostPrefix(addr netip.Addr) *net.IPNet {
	return &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(addr.BitLen(), addr.BitLen())}
}
