package sandbox

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/image"
)

func packagesOf(req Request) []string { return slices.Sorted(slices.Values(req.Config.Packages)) }

func imageOptions(req Request) image.Options {
	return image.Options{Mirror: req.Config.Host.DebianMirror, Packages: packagesOf(req), Client: req.Upstream.Client(), Progress: req.Report}
}

// fetchImage downloads or builds the image in the form that the driver takes, and fills in the image's
// part of a spec.
func (m *Manager) fetchImage(ctx context.Context, req Request, vm bool) (_ *image.Image, spec vmm.Spec, err error) {
	spec = vmm.Spec{Arch: runtime.GOARCH, Agent: m.Programs.Agent(runtime.GOARCH)}
	if _, err := os.Stat(spec.Agent); err != nil {
		return nil, spec, programs.Reinstall(fmt.Errorf("the guest agent is missing: %w", err))
	}
	ensure := image.Ensure
	if req.previousImage {
		ensure = image.Previous
	}
	img, err := ensure(ctx, m.Cache, imageOptions(req))
	if err != nil {
		return nil, spec, err
	}
	if err = checkPython(img, req); err == nil {
		spec.Root, err = sourceOf(ctx, img.Layer, vm, req.Report)
	}
	if err == nil && vm {
		spec.Kernel = img.Kernel()
		spec.Initramfs, err = img.Initramfs(spec.Agent)
	}
	if err != nil {
		img.Release()
		return nil, spec, err
	}
	return img, spec, nil
}

func checkPython(img *image.Image, req Request) error {
	if req.Config.Python == "" {
		return nil
	}
	return img.CheckPython(req.Config.Python)
}
