package replica

import (
	"path"
	"strings"
	"sync"
)

// Beyond maxChangedPaths, a full scan is cheaper.
const maxChangedPaths = 20_000

// changedPaths gathers the events of a system that names each changed path, as macOS does.
type changedPaths struct {
	// project has no symlinks in it.
	project string

	mu      sync.Mutex
	folders map[string]bool
	lost    bool
}

// add takes an absolute path. lost says that anything may have changed.
func (h *changedPaths) add(changed string, lost bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	rel, inside := strings.CutPrefix(changed, h.project+"/")
	_, below, inPackages := Split(rel)
	switch {
	case lost || !inside && changed != h.project || len(h.folders) >= maxChangedPaths:
		h.lost = true
	case inPackages && below != "":
		if h.folders == nil {
			h.folders = map[string]bool{}
		}
		h.folders[path.Dir(rel)] = true
	}
}

// apply invalidates each folder in which a change was reported.
func (h *changedPaths) apply(top *folder) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost {
		top.invalidateAll()
	}
	for dir := range h.folders {
		top.invalidateNearest(dir)
	}
	h.folders, h.lost = nil, false
}
