package debian

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pault.ag/go/debian/dependency"
	"pault.ag/go/debian/version"
)

// Resolve returns the named packages and all that they depend on, sorted by
// name. A dependency on a package in omit counts as met.
func (x *Index) Resolve(names, omit []string) ([]*Package, error) {
	r := resolver{index: x, omit: omit, chosen: map[string]*Package{}}
	for _, name := range names {
		p := x.packages[name]
		if p == nil {
			return nil, x.mirror.WithHint(fmt.Errorf("%s has no package %q", x.mirror, name))
		}
		r.choose(p)
	}
	for i := 0; i < len(r.queue); i++ {
		p := r.queue[i]
		depends, err := dependency.Parse(p.depends)
		if err != nil {
			return nil, fmt.Errorf("read the dependencies of %s: %w", p.Name, err)
		}
		for _, relation := range depends.Relations {
			if !r.meet(relation.Possibilities) {
				return nil, x.mirror.WithHint(fmt.Errorf("%s needs %s, which %s lacks", p.Name, relation, x.mirror))
			}
		}
	}
	return slices.SortedFunc(maps.Values(r.chosen), byName), nil
}

func byName(a, b *Package) int { return strings.Compare(a.Name, b.Name) }

type resolver struct {
	index  *Index
	omit   []string
	chosen map[string]*Package
	queue  []*Package
}

func (r *resolver) choose(p *Package) {
	if r.chosen[p.Name] == nil {
		r.chosen[p.Name] = p
		r.queue = append(r.queue, p)
	}
}

// meet satisfies one of a dependency's alternatives, and reports whether it could. It
// prefers a package that is chosen already, then a real package, then one that provides the
// name.
func (r *resolver) meet(options []dependency.Possibility) bool {
	for _, want := range options {
		if slices.Contains(r.omit, want.Name) || slices.ContainsFunc(r.queue, func(p *Package) bool { return p.meets(want) }) {
			return true
		}
	}
	for _, want := range options {
		if p := r.index.packages[want.Name]; p != nil && p.meets(want) {
			r.choose(p)
			return true
		}
	}
	for _, want := range options {
		var providers []*Package
		for _, p := range r.index.packages {
			if p.meets(want) {
				providers = append(providers, p)
			}
		}
		if len(providers) > 0 {
			r.choose(slices.MinFunc(providers, byName))
			return true
		}
	}
	return false
}

func (p *Package) meets(want dependency.Possibility) bool {
	if p.Name == want.Name {
		return fits(p.Version, want.Version)
	}
	if !strings.Contains(p.provides, want.Name) {
		return false
	}
	provides, err := dependency.Parse(p.provides)
	return err == nil && slices.ContainsFunc(provides.GetAllPossibilities(), func(has dependency.Possibility) bool {
		return has.Name == want.Name && (want.Version == nil || has.Version != nil && fits(has.Version.Number, want.Version))
	})
}

func fits(have string, want *dependency.VersionRelation) bool {
	if want == nil {
		return true
	}
	v, err := version.Parse(have)
	return err == nil && want.SatisfiedBy(v)
}
