package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/ecosystem/userconfig"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/audit/age"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/ecosystem/toolchain"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/vmm/cache"
)

// A Layer is shown to a command at [guest.ToolDir] of its name.
type Layer struct {
	// Name is a plain file name.
	Name string
	*cache.Layer
}

var layerName = regexp.MustCompile(`^[A-Za-z0-9@][A-Za-z0-9@._+-]{0,254}$`)

// A toolset is the Node, the package managers and the other layers of one command.
type toolset struct {
	node     chosenNode
	managers []chosenManager
	// layers are all held. Those of Node and the managers come first, and have no name.
	layers []Layer
}

func (t *toolset) release() {
	for _, layer := range t.layers {
		layer.Release()
	}
}

// hold fails for a layer that has left the cache.
func (t *toolset) hold(ctx context.Context, name string, layer *cache.Layer) error {
	held, err := layer.Hold(ctx)
	if err == nil {
		t.layers = append(t.layers, Layer{name, held})
	}
	return err
}

// chooseTools downloads what the cache lacks.
func (m *Manager) chooseTools(ctx context.Context, req Request, earlier *choices) (_ *toolset, err error) {
	t := &toolset{}
	defer func() {
		if err != nil {
			t.release()
		}
	}()
	if err := m.chooseNode(ctx, req, earlier, t); err != nil {
		return nil, askedBy(req.Needs.NodeSource, err)
	}
	req.Needs.Keep(earlier.latestManagers())
	for _, need := range slices.SortedFunc(slices.Values(req.Needs.Tools), byName) {
		chosen, known := earlier.manager(need.ToolWant, t.node.Version)
		switch {
		case chosen.withNode:
		case known && chosen.Tool == nil && !need.Required: // it is not tried again until a command runs it
		case known && chosen.Tool != nil && t.hold(ctx, "", chosen.Layer) == nil:
		default:
			if chosen, err = m.fetchManager(ctx, req, need.ToolWant, t); err != nil {
				if need.Required || ctx.Err() != nil {
					return nil, askedBy(need.Source, err)
				}
				cache.Notify(req.Report, facts.ManagerSkipped{Name: need.Name, Err: askedBy(need.Source, err)})
			}
		}
		t.managers = append(t.managers, chosen)
	}
	for _, layer := range req.Layers {
		if !layerName.MatchString(layer.Name) {
			return nil, fmt.Errorf("a tool's folder cannot be called %q", layer.Name)
		}
		if err := t.hold(ctx, layer.Name, layer.Layer); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func byName(a, b toolchain.Tool) int { return strings.Compare(a.Name, b.Name) }

// askedBy prefixes err with the file that asked for the version, such as .nvmrc.
func askedBy(source string, err error) error {
	if source == "" {
		return err
	}
	return fmt.Errorf("%s: %w", source, err)
}

func (m *Manager) chooseNode(ctx context.Context, req Request, earlier *choices, t *toolset) error {
	want := nodeWant{versions: req.Needs.Node}
	if want.versions == "" {
		want.hostPath = req.Env["PATH"]
	}
	var known bool
	if t.node, known = earlier.node(want); known && t.hold(ctx, "", t.node.Layer) == nil {
		return nil
	}
	hostNode, _ := WithoutProject(req.Env, req.Project).LookPath("node", nil)
	node, err := runtimes.EnsureNode(ctx, m.Cache, runtimes.NodeOptions{
		Want: req.Needs.Node, Mirror: req.Config.Host.NodeMirror, HostNode: hostNode,
		Client: req.Upstream.Client(), Progress: req.Report,
	})
	if err == nil {
		t.node, t.layers = chosenNode{want, node}, append(t.layers, Layer{Layer: node.Layer})
	}
	return err
}

func (m *Manager) fetchManager(ctx context.Context, req Request, want runtimes.ToolWant, t *toolset) (chosenManager, error) {
	opts := runtimes.ToolOptions{
		Node: t.node.Version, Registry: cmp.Or(req.Config.Registry.Default, t.node.DefaultRegistry), Scopes: req.Config.Registry.Scopes,
		Authorization: func(u *url.URL) string { return userconfig.Authorization(req.Env, req.Project, u) },
		Client:        req.Upstream.RegistryClient(req.Config.Policy(true, config.Flags{}, "").Allow), Progress: req.Report,
	}
	if rules := req.Config.ReleaseAge; rules.Min != 0 {
		opts.FilterMetadata = (&age.Filter{Min: time.Duration(rules.Min), Exclude: rules.Exclude}).Metadata
	}
	chosen := chosenManager{want: managerWant{want, t.node.Version}}
	if chosen.withNode = want.Name == runtimes.Npm && t.node.HasNpm(want); chosen.withNode {
		return chosen, nil
	}
	tool, err := runtimes.EnsureTool(ctx, m.Cache, want, opts)
	if err != nil {
		return chosen, err
	}
	if want.Name != runtimes.Npm {
		chosen.launchers, err = tool.Launchers()
	}
	if err != nil {
		tool.Release()
		return chosen, err
	}
	chosen.Tool, t.layers = tool, append(t.layers, Layer{Layer: tool.Layer})
	return chosen, nil
}

func (t *toolset) runtime() *control.Runtime {
	runtime := &control.Runtime{Scripts: map[string][]byte{}, Links: runtimes.Links()}
	for _, manager := range t.managers {
		maps.Copy(runtime.Scripts, manager.launchers)
	}
	for _, layer := range t.layers {
		shown := &control.Layer{Id: layer.ID}
		if layer.Name != "" {
			shown.Dir, _ = guest.Below(guest.RuntimeDir, guest.ToolDir(layer.Name))
		}
		runtime.Layers = append(runtime.Layers, shown)
	}
	return runtime
}

// fillLease sets the lease's runtime, registries and variables from the command's tools.
func (t *toolset) fillLease(lease *Lease, req Request) {
	lease.runtime, lease.DefaultRegistry, lease.Tools = t.runtime(), t.node.DefaultRegistry, map[string]string{}
	var tools []*runtimes.Tool
	for _, manager := range t.managers {
		if manager.Tool == nil {
			continue
		}
		tools, lease.Tools[manager.Program] = append(tools, manager.Tool), manager.Version
		if own := manager.OwnRegistry(); own != "" {
			lease.Registries = append(lease.Registries, session.Registry{URL: own})
		}
	}
	for _, index := range req.Needs.PythonIndexes(lease.in.image.PythonIndex()) {
		lease.Registries = append(lease.Registries, session.Registry{URL: index, Python: true})
	}
	var path []string
	for _, layer := range req.Layers {
		path = append(path, guest.ToolDir(layer.Name)+"/bin")
	}
	lease.Env = slices.Concat([]string{"PATH=" + strings.Join(append(path, guest.Path), ":")}, t.node.Env(tools...), lease.Env, req.Needs.Env(), req.Needs.UserEnv())
}
