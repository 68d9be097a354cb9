package policy

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/session"
)

// maxRecent is how many blocked hosts are kept for each project. The log has the rest.
const maxRecent = 16

// RecentlyBlocked holds the latest hosts that each project was refused.
type RecentlyBlocked struct {
	mu       sync.Mutex
	projects map[string][]blockedHost
}

type blockedHost struct {
	session.Decision
	// install and mode describe the command that was blocked. Its next run is assumed to have the same.
	install bool
	mode    netpolicy.Mode
	time    time.Time
	count   int64
}

// Add notes a blocked call of a command. mode is that of its --network flag, or zero.
func (r *RecentlyBlocked) Add(root string, call session.Decision, install bool, mode netpolicy.Mode) {
	r.mu.Lock()
	defer r.mu.Unlock()
	latest := blockedHost{Decision: call, install: install, mode: mode, time: time.Now(), count: 1}
	hosts := []blockedHost{latest}
	for _, old := range r.projects[root] {
		if old.Host == latest.Host && old.Port == latest.Port {
			hosts[0].count += old.count
		} else if len(hosts) < maxRecent {
			hosts = append(hosts, old)
		}
	}
	if r.projects == nil {
		r.projects = map[string][]blockedHost{}
	}
	r.projects[root] = hosts
}

// Forget empties a project's list.
func (r *RecentlyBlocked) Forget(root string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.projects, root)
}

// StillBlocked lists the project's blocked hosts that cfg would still block, newest first.
func (r *RecentlyBlocked) StillBlocked(root string, cfg *config.Config, defaultRegistry string) (list []*api.BlockedHost) {
	r.mu.Lock()
	hosts := slices.Clone(r.projects[root])
	r.mu.Unlock()
	for _, host := range hosts {
		call, err := netpolicy.NewCall(host.Host, host.Port)
		if err != nil {
			continue
		}
		if addr, err := netip.ParseAddr(host.Address); err == nil && !call.Addr.IsValid() {
			call.Addr = addr
		}
		// A new read-only rule unblocks a plain connection, but not a request that was blocked for being
		// more than a download.
		call.Inspected = host.Why == ""
		policy := cfg.Policy(host.install, config.Flags{Mode: host.mode}, defaultRegistry)
		if policy.Decide(call).Action == netpolicy.Connect {
			continue
		}
		message := &api.BlockedHost{
			Host: host.Host, Port: uint32(host.Port), Package: host.Package, Rule: host.Reason,
			Time: host.time.UnixNano(), Count: host.count,
		}
		if rule, ok := policy.Suggest(call); ok {
			message.Allow = rule.String()
		}
		list = append(list, message)
	}
	return list
}
