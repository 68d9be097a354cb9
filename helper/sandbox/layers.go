package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
)

// maxMounted is how many layers a sandbox keeps mounted, unless its running commands have more.
const maxMounted = 16

// A mountedLayer holds its layer, so that the cache does not delete it while it is mounted.
type mountedLayer struct {
	*cache.Layer
	commands atomic.Int32
}

// sourceOf returns a layer in the form that a driver takes.
func sourceOf(ctx context.Context, layer *cache.Layer, vm bool, report func(cache.Progress)) (string, error) {
	if vm {
		return layer.Disk(), nil
	}
	return layer.Dir(ctx, report)
}

// makeLayerFolder makes the folder through which a VM gets its layers. It prefers the cache's volume,
// where a layer need not be copied, and uses the run folder if the cache is read-only.
func (in *instance) makeLayerFolder(c *cache.Cache) (_ vmm.LayerFolder, err error) {
	var dir string
	if dir, in.removeLayerFolder, err = c.TempDir(); err != nil {
		dir = filepath.Join(in.runDir, "layers")
		err = os.Mkdir(dir, 0o700)
	}
	return vmm.LayerFolder(dir), err
}

// mount makes sure that the guest has a command's layers until it calls done.
func (in *instance) mount(ctx context.Context, tools *toolset, report func(cache.Progress)) (done func(), err error) {
	in.mounting.Lock()
	defer in.mounting.Unlock()
	if err := context.Cause(in.ctx); err != nil {
		return nil, err // releaseLayers may have run already, and would not release a new layer
	}
	var used, added []*mountedLayer
	for _, layer := range tools.layers {
		same := func(m *mountedLayer) bool { return m.ID == layer.ID }
		if slices.ContainsFunc(used, same) {
			continue
		}
		if i := slices.IndexFunc(in.mounted, same); i >= 0 {
			used = append(used, in.mounted[i])
			continue
		}
		m, err := in.addLayer(ctx, layer.Layer, report)
		if err != nil {
			in.removeLayers(added)
			return nil, err
		}
		used, added = append(used, m), append(added, m)
	}

	kept := append(slices.DeleteFunc(slices.Clone(in.mounted), func(m *mountedLayer) bool { return slices.Contains(used, m) }), used...)
	if len(added) > 0 {
		var dropped []*mountedLayer
		for _, m := range kept[:len(kept)-len(used)] {
			if len(kept)-len(dropped) > maxMounted && m.commands.Load() == 0 {
				dropped = append(dropped, m)
			}
		}
		kept = slices.DeleteFunc(kept, func(m *mountedLayer) bool { return slices.Contains(dropped, m) })
		if err := in.setLayers(kept, tools.runtime()); err != nil {
			in.removeLayers(added)
			return nil, mountError(added, err)
		}
		in.removeLayers(dropped)
	}
	in.mounted = kept
	count := func(change int32) {
		for _, m := range used {
			m.commands.Add(change)
		}
	}
	count(1)
	return func() { count(-1) }, nil
}

func (in *instance) addLayer(ctx context.Context, layer *cache.Layer, report func(cache.Progress)) (*mountedLayer, error) {
	var held *cache.Layer
	source, err := sourceOf(ctx, layer, in.info.VM, report)
	if err == nil {
		err = in.machine.AddLayer(ctx, layer.ID, source)
	}
	if err == nil {
		held, err = layer.Hold(ctx)
	}
	if err != nil {
		in.machine.RemoveLayer(layer.ID)
		return nil, hint.Wrap(fmt.Errorf("give the sandbox %s: %w", layer.Title, err), "%s", cmp.Or(hint.Of(err), facts.RunDoctor))
	}
	return &mountedLayer{Layer: held}, nil
}

func (in *instance) removeLayers(layers []*mountedLayer) {
	for _, m := range layers {
		in.machine.RemoveLayer(m.ID)
		m.Release()
	}
}

// setLayers tells the guest which layers to mount. Cancelling the command does not cancel it, or the
// helper would not know what is mounted.
func (in *instance) setLayers(layers []*mountedLayer, next *control.Runtime) error {
	ctx, cancel := context.WithTimeout(in.ctx, in.guestTimeout())
	defer cancel()
	req := &control.SetLayersRequest{Next: next}
	for _, m := range layers {
		req.Layers = append(req.Layers, m.ID)
	}
	_, err := in.agent.SetLayers(ctx, req)
	if status.Code(err) == codes.DeadlineExceeded {
		in.fail(fmt.Errorf("the guest did not answer for %v", in.guestTimeout()))
	}
	return err
}

// mountError words the guest's refusal to mount a layer. It leaves a broken connection to [Lease.Explain].
func mountError(layers []*mountedLayer, err error) error {
	if status.Code(err) != codes.Unknown {
		return err
	}
	var titles []string
	for _, m := range layers {
		titles = append(titles, m.Title)
	}
	err = fmt.Errorf("the sandbox cannot mount %s: %s", strings.Join(titles, ", "), safetext.Line(status.Convert(err).Message(), 400))
	return hint.Wrap(err, facts.MendCache)
}

// releaseLayers is called once the machine has ended.
func (in *instance) releaseLayers() {
	in.mounting.Lock()
	defer in.mounting.Unlock()
	in.removeLayers(in.mounted)
	in.mounted = nil
	if in.removeLayerFolder != nil {
		in.removeLayerFolder()
	}
	if in.image != nil {
		in.image.Release()
	}
}
