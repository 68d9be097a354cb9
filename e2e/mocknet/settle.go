//go:build linux

package mocknet

import (
	"slices"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/e2e/harness"
)

// Settle waits until the host's addresses have stopped changing. The kernel adds one a
// second or two after the link comes up, and Chromium then fails every open request.
func Settle(t *testing.T) {
	t.Helper()
	start(t)
	harness.Eventually(t, "the link has its own IPv6 address", func() bool {
		addrs, _ := netlink.AddrList(nil, netlink.FAMILY_V6) // an interrupted listing is made again
		return slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return a.IP.IsLinkLocalUnicast() && a.Flags&unix.IFA_F_TENTATIVE == 0 })
	})
}
