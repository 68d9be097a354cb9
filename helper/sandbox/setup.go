package sandbox

import (
	"context"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image"
)

// Verify returns the damaged layers of the cache.
func (m *Manager) Verify(ctx context.Context) ([]cache.Damage, error) {
	return m.Cache.Verify(ctx, runtimes.FormerLabels)
}

// SetupOptions are the optional steps of [Manager.Setup].
type SetupOptions struct {
	// Update rebuilds the image with Debian's current packages.
	Update bool
	// Restart is set if a layer that is not in the cache, such as a tool's, has been repaired.
	Restart bool
}

// Setup repairs the cache, fetches all that a command would, and names the versions of its Node and package managers.
func (m *Manager) Setup(ctx context.Context, req Request, opts SetupOptions) (string, error) {
	driver, _, err := m.drivers(req).Choose(req.Isolation)
	if err != nil {
		return "", err
	}
	damage, err := m.repair(ctx, req.Report)
	if err != nil {
		return "", err
	}
	// If the current image is lost, build a new one. Otherwise an older one in the cache would be used
	// in its place.
	if opts.Update || slices.ContainsFunc(damage, m.hasEarlierImage) {
		if err := m.updateImage(ctx, req); err != nil {
			return "", err
		}
	}
	versions, err := m.fetchAll(ctx, req, driver.Info().VM)
	if err != nil {
		return "", err
	}
	// A running sandbox has the damaged files open.
	m.restartOutdated(ctx, func(in *instance) bool { return opts.Restart || len(damage) > 0 || in.image.Superseded(m.Cache) })
	if req.Project != "" {
		m.sandbox(req.Project).tellNotices(req.Report)
	}
	if len(damage) > 0 {
		m.reclaimLayers()
	}
	return versions, nil
}

func (m *Manager) repair(ctx context.Context, report func(cache.Progress)) ([]cache.Damage, error) {
	damage, err := m.Verify(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range damage {
		if err := m.Cache.Repair(ctx, d); err != nil {
			return nil, err
		}
		cache.Notify(report, facts.LayerDamaged{Damage: d.String(), Lost: d.Lost})
	}
	return damage, nil
}

func (m *Manager) hasEarlierImage(d cache.Damage) bool {
	return d.Lost && image.IsImage(d.Info) && slices.ContainsFunc(m.Cache.List(), func(other cache.Info) bool {
		return other.Name == d.Name && other.Built.Before(d.Built)
	})
}

func (m *Manager) updateImage(ctx context.Context, req Request) error {
	changed, err := image.Update(ctx, m.Cache, imageOptions(req))
	if err == nil {
		cache.Notify(req.Report, facts.ImageUpdate{Changed: changed})
	}
	return err
}

func (m *Manager) fetchAll(ctx context.Context, req Request, vm bool) (string, error) {
	tools, err := m.chooseTools(ctx, req, &choices{})
	if err != nil {
		return "", err
	}
	defer tools.release()
	img, _, err := m.fetchImage(ctx, req, vm)
	if err != nil {
		return "", err
	}
	defer img.Release()
	var titles []string
	for _, layer := range tools.layers {
		if _, err := sourceOf(ctx, layer.Layer, vm, req.Report); err != nil {
			return "", err
		}
		titles = append(titles, layer.Title)
	}
	return strings.Join(titles, ", "), nil
}
