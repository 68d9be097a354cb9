package sandbox

import (
	"maps"
	"slices"
	"sync"

	"github.com/fend-dev/fend/ecosystem/runtimes"
)

// choices remembers the versions that one boot's commands were given. A later command then need not
// search the cache, and its version does not change because another project has fetched a newer one.
// It does not keep their layers from being deleted. Its zero value is ready.
type choices struct {
	mu       sync.Mutex
	nodes    []chosenNode // the oldest first
	managers map[managerWant]chosenManager
	// latest has the last version of each manager.
	latest map[string]*runtimes.Tool
}

type nodeWant struct {
	versions string
	// hostPath is the caller's PATH where no versions are asked for, since the host's Node then decides.
	hostPath string
}

type chosenNode struct {
	want nodeWant
	*runtimes.Node
}

type managerWant struct {
	runtimes.ToolWant
	node string
}

type chosenManager struct {
	want managerWant
	// Tool is nil if the download failed, or if withNode is set: the manager is then the npm that comes with Node.
	*runtimes.Tool
	withNode  bool
	launchers map[string][]byte
}

// node returns an earlier Node that satisfies want, so that the packages of a monorepo share their native addons.
func (c *choices) node(want nodeWant) (chosenNode, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.nodes, func(n chosenNode) bool { return n.want == want })
	if i < 0 && want.versions != "" {
		i = slices.IndexFunc(c.nodes, func(n chosenNode) bool { return n.Fits(want.versions) })
	}
	if i < 0 {
		return chosenNode{}, false
	}
	return chosenNode{want, c.nodes[i].Node}, true
}

func (c *choices) manager(want runtimes.ToolWant, node string) (chosenManager, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	chosen, known := c.managers[managerWant{want, node}]
	return chosen, known
}

func (c *choices) latestManagers() []*runtimes.Tool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.latest))
}

func (c *choices) remember(t *toolset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.nodes, func(n chosenNode) bool { return n.want == t.node.want }); i >= 0 {
		c.nodes[i] = t.node
	} else {
		c.nodes = append(c.nodes, t.node)
	}
	if c.managers == nil {
		c.managers, c.latest = map[managerWant]chosenManager{}, map[string]*runtimes.Tool{}
	}
	for _, manager := range t.managers {
		if c.managers[manager.want] = manager; manager.Tool != nil {
			c.latest[manager.Program] = manager.Tool
		}
	}
}
