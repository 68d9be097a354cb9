package tools

import (
	"context"
	"slices"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm/cache"
)

// Verify returns the tools' layers that are damaged or missing. The title of each is its package.
func (s *Store) Verify(ctx context.Context) (found []cache.Damage, _ error) {
	all, err := s.List()
	if err != nil || len(all) == 0 {
		return nil, err
	}
	layers, err := s.layers()
	if err != nil {
		return nil, err
	}
	damage, err := layers.Verify(ctx, nil)
	if err != nil {
		return nil, err
	}
	usable := layers.List()
	for _, t := range all {
		d := cache.Damage{Detail: facts.LayerFilesMissing, Lost: true}
		if i := slices.IndexFunc(damage, func(d cache.Damage) bool { return d.Name == t.Layer }); i >= 0 {
			d = damage[i]
		} else if slices.ContainsFunc(usable, func(layer cache.Info) bool { return layer.Name == t.Layer }) {
			continue
		}
		d.Title = t.Package
		found = append(found, d)
	}
	return found, nil
}

// Repair repairs the layers that it can, and returns the packages of the others, which must be installed again.
func (s *Store) Repair(ctx context.Context, report func(cache.Progress)) (repaired bool, lost []string, _ error) {
	damage, err := s.Verify(ctx)
	if err != nil || len(damage) == 0 {
		return false, nil, err
	}
	layers, err := s.layers()
	if err != nil {
		return false, nil, err
	}
	for _, d := range damage {
		if d.ID != "" {
			if err := layers.Repair(ctx, d); err != nil {
				return false, nil, err
			}
		}
		if d.Lost {
			lost = append(lost, d.Title)
		} else {
			repaired = true
		}
		cache.Notify(report, facts.LayerDamaged{Damage: d.String(), Lost: d.Lost, Tool: true})
	}
	return repaired, lost, nil
}
