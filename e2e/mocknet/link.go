//go:build linux

// Package mocknet is a small internet for end-to-end tests: servers, DNS and a
// CA in a second network namespace, which a veth pair joins to the closed one of
// [harness.Main]. Neither side has a default route. It starts at first use, and
// each server has a name and addresses of its own, so tests can run in parallel.
package mocknet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/e2e/harness"
)

// Addresses that are the same for every test.
var (
	// HostIPv4 and HostIPv6 are those of the host that fend runs on.
	HostIPv4 = netip.MustParseAddr("192.0.2.1")
	HostIPv6 = netip.MustParseAddr("2001:db8::1")
	// UnroutedIPv6 is an address to which that host has no route.
	UnroutedIPv6 = netip.MustParseAddr("2001:db8:ffff::1")
)

var (
	routerIPv4 = netip.MustParseAddr("192.0.2.2")
	routerIPv6 = netip.MustParseAddr("2001:db8::2")

	publicIPv4  = netip.MustParsePrefix("203.0.113.0/24")
	publicIPv6  = netip.MustParsePrefix("2001:db8:1::/64")
	privateIPv4 = netip.MustParsePrefix("172.30.77.0/24")
	privateIPv6 = netip.MustParsePrefix("fd77:30::/64")
)

// The main thread stands for the process in /proc, so it must never be the one
// that changes its namespace.
func init() { runtime.LockOSThread() }

var errands = make(chan func())

// inside runs f in the mocks' namespace. A socket that it opens stays there.
func inside(f func() error) error {
	done := make(chan error)
	errands <- func() { done <- f() }
	return <-done
}

func start(t *testing.T) {
	t.Helper()
	harness.Check(t, started())
}

var started = sync.OnceValue(func() error {
	if os.Getenv("FEND_E2E_ENCLOSED") == "" {
		return errors.New("mocknet needs the namespaces of harness.Main")
	}
	thread := make(chan int)
	var err error
	go func() {
		runtime.LockOSThread()
		err = unix.Unshare(unix.CLONE_NEWNET)
		thread <- unix.Gettid()
		for errand := range errands {
			errand()
		}
	}()
	if id := <-thread; err == nil {
		err = join(id)
	}
	if err != nil {
		return fmt.Errorf("make the mocks' network: %w", err)
	}
	return startDNS()
})

func join(thread int) error {
	pair := &netlink.Veth{LinkAttrs: netlink.NewLinkAttrs(), PeerName: "host", PeerNamespace: netlink.NsPid(thread), PeerTxQLen: -1}
	pair.Name = "mocks"
	if err := netlink.LinkAdd(pair); err != nil {
		return err
	}
	err := errors.Join(
		inside(func() error { return errors.Join(raise("lo"), raise("host", routerIPv4, routerIPv6)) }),
		raise("mocks", HostIPv4, HostIPv6))
	for prefix, via := range map[netip.Prefix]netip.Addr{
		publicIPv4: routerIPv4, privateIPv4: routerIPv4, publicIPv6: routerIPv6, privateIPv6: routerIPv6,
	} {
		err = errors.Join(err, netlink.RouteAdd(&netlink.Route{LinkIndex: pair.Index, Dst: ipNet(prefix), Gw: via.AsSlice()}))
	}
	return err
}

// raise brings a link up, with addresses in a subnet of four.
func raise(name string, addrs ...netip.Addr) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	err = netlink.LinkSetUp(link)
	for _, addr := range addrs {
		err = errors.Join(err, assign(link, netip.PrefixFrom(addr, addr.BitLen()-2)))
	}
	return err
}

func assign(link netlink.Link, prefix netip.Prefix) error {
	return netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(prefix), Flags: unix.IFA_F_NODAD})
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// leases hands out the last bytes of addresses, the longest unused first.
var leases = func() chan byte {
	free := make(chan byte, 254)
	for last := range byte(cap(free)) {
		free <- last + 1
	}
	return free
}()

// lease returns a new address in each of the ranges.
func lease(t *testing.T, ranges ...netip.Prefix) (addrs []netip.Addr) {
	t.Helper()
	start(t)
	var last byte
	select {
	case last = <-leases:
		t.Cleanup(func() { leases <- last })
	default:
		t.Fatal("too many mock servers at once")
	}
	harness.Check(t, inside(func() error {
		link, err := netlink.LinkByName("lo")
		if err != nil {
			return err
		}
		for _, prefix := range ranges {
			bytes := prefix.Addr().AsSlice()
			addr, _ := netip.AddrFromSlice(append(bytes[:len(bytes)-1], last))
			addrs = append(addrs, addr)
			err = errors.Join(err, assign(link, netip.PrefixFrom(addr, addr.BitLen())))
		}
		return err
	}))
	return addrs
}

// bindOver makes a file read as content, in this mount namespace alone.
func bindOver(path, content string) error {
	dir, err := os.MkdirTemp("", "mocknet")
	if err != nil {
		return err
	}
	defer os.Remove(dir) //nolint:errcheck // an empty folder
	// On a file system of its own, the file outlives the folder without counting as deleted.
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		return err
	}
	source := filepath.Join(dir, "file")
	return errors.Join(os.WriteFile(source, []byte(content), 0o644), unix.Mount(source, path, "", unix.MS_BIND, ""), unix.Unmount(dir, unix.MNT_DETACH))
}

// A record is a list that servers add to while a test reads it.
type record[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *record[T]) add(items ...T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, items...)
}

func (r *record[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.items)
}
