package sandbox

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
)

// maxHomes bounds the list that a guest gives.
const maxHomes = 256

// homes lists the named homes on a sandbox's disk, as the agent calls them.
type homes struct {
	mu    sync.Mutex
	names []string
}

// use returns the agent's name for a [Request.Home], and adds that to the list.
func (h *homes) use(home string) string {
	if home == "" {
		return ""
	}
	name := fmt.Sprintf("%.16x", sha256.Sum256([]byte(home)))
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Contains(h.names, name) {
		h.names = append(h.names, name)
	}
	return name
}

// InProjectHome returns the same lease, for a program that is to have the project's home.
func (l *Lease) InProjectHome() *Lease { return l.inHome("") }

// InNamedHomes returns the same lease once for each named home of the sandbox.
func (l *Lease) InNamedHomes() (leases []*Lease) {
	l.in.homes.mu.Lock()
	defer l.in.homes.mu.Unlock()
	for _, name := range l.in.homes.names {
		leases = append(leases, l.inHome(name))
	}
	return leases
}

func (l *Lease) inHome(name string) *Lease {
	same := *l
	same.home = name
	return &same
}
