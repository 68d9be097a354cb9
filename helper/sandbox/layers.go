package sandbox

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/image"
	"github.com/fend-dev/fend/vmm/runtimes"
)

// layers are the read-only parts of a sandbox, which the cache keeps for as
// long as they are held.
type layers struct {
	image *image.Image
	node  *runtimes.Node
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
		Want: req.Config.Node, Mirror: req.Config.Host.NodeMirror, HostNode: hostNode,
		Client: req.Upstream.Client(), Progress: req.Report,
	})
	if err != nil {
		return l, spec, err
	}
	l.image, err = image.Ensure(ctx, m.Cache, image.Options{
		Mirror: req.Config.Host.DebianMirror, Client: req.Upstream.Client(), Progress: req.Report,
	})
	if err != nil {
		return l, spec, err
	}
	if l.roots, err = l.image.Roots(); err != nil {
		return l, spec, err
	}
	if vm {
		spec.Kernel, spec.Root, spec.Runtime = l.image.Kernel(), l.image.Disk(), l.node.Disk()
		spec.Initramfs, err = l.image.Initramfs(spec.Agent)
	} else if spec.Root, err = l.image.Dir(ctx, req.Report); err == nil {
		spec.Runtime, err = l.node.Dir(ctx, req.Report)
	}
	return l, spec, err
}

// Setup fetches all that a sandbox would, and returns the version of its Node.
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
	return l.node.Version, nil
}
