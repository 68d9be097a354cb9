package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/fend-dev/fend/helper/toolchain"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image"
	"github.com/fend-dev/fend/vmm/runtimes"
)

// layers are the read-only parts of a sandbox, which the cache keeps for as
// long as they are held.
type layers struct {
	image *image.Image
	node  *runtimes.Node
	tools []*runtimes.Tool
	// composed is Node and the tools as one overlay, or nil if there are no tools.
	composed *cache.Layer
	// needs and packages are what they were fetched for.
	needs    toolchain.Needs
	packages []string
	// roots are the image's own CA certificates.
	roots []byte
}

func (l layers) release() {
	if l.image != nil {
		l.image.Release()
	}
	if l.node != nil {
		l.node.Release()
	}
	for _, tool := range l.tools {
		tool.Release()
	}
	if l.composed != nil {
		l.composed.Release()
	}
}

// fetchLayers gets them in the form that a driver takes, and fills in their part of a spec.
func (m *Manager) fetchLayers(ctx context.Context, req Request, vm bool) (l layers, spec vmm.Spec, err error) {
	defer func() {
		if err != nil {
			l.release()
		}
	}()
	spec = vmm.Spec{Arch: runtime.GOARCH, Agent: m.Programs.Agent(runtime.GOARCH)}
	if _, err := os.Stat(spec.Agent); err != nil {
		return l, spec, programs.Reinstall(fmt.Errorf("the guest agent is missing: %w", err))
	}
	// Node comes first, so that a version that cannot be had fails before the long download.
	hostNode, _ := WithoutProject(req.Env, req.Project).LookPath("node", nil)
	l.node, err = runtimes.EnsureNode(ctx, m.Cache, runtimes.NodeOptions{
		Want: req.Needs.Node, Mirror: req.Config.Host.NodeMirror, HostNode: hostNode,
		Client: req.Upstream.Client(), Progress: req.Report,
	})
	if err != nil {
		return l, spec, askedBy(req.Needs.NodeSource, err)
	}
	l.needs, l.packages = req.Needs, slices.Sorted(slices.Values(req.Config.Packages))
	if err := m.fetchTools(ctx, req, &l); err != nil {
		return l, spec, err
	}
	overlay := cmp.Or(l.composed, l.node.Layer)
	l.image, err = image.Ensure(ctx, m.Cache, image.Options{
		Mirror: req.Config.Host.DebianMirror, Packages: l.packages, Client: req.Upstream.Client(), Progress: req.Report,
	})
	if err == nil {
		err = l.checkPython(req)
	}
	if err != nil {
		return l, spec, err
	}
	if l.roots, err = l.image.Roots(); err != nil {
		return l, spec, err
	}
	if vm {
		spec.Kernel, spec.Root, spec.Runtime = l.image.Kernel(), l.image.Disk(), overlay.Disk()
		spec.Initramfs, err = l.image.Initramfs(spec.Agent)
	} else if spec.Root, err = l.image.Dir(ctx, req.Report); err == nil {
		spec.Runtime, err = overlay.Dir(ctx, req.Report)
	}
	return l, spec, err
}

// Setup fetches all that a sandbox would, and names the versions of its Node and tools.
func (m *Manager) Setup(ctx context.Context, req Request) (string, error) {
	driver, _, err := m.drivers(req).Choose(req.Isolation)
	if err != nil {
		return "", err
	}
	l, _, err := m.fetchLayers(ctx, req, driver.Info().VM)
	if err != nil {
		return "", err
	}
	defer l.release()
	if l.composed != nil {
		return l.composed.Title, nil
	}
	return "Node " + l.node.Version, nil
}
