package fix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// Edit sets one string in a package.json, or in pnpm's settings.
type Edit struct {
	// File is relative to the project's root, and Keys lead to the value in it.
	File string
	Keys []string
	// From is empty for a new key.
	From, To string

	// name is the package. To is prefix and version.
	name, prefix, version string
}

// edits collects edits. If two upgrades change the same value, the later version wins.
type edits struct {
	list  []Edit
	index map[string]int
}

func (e *edits) add(edit Edit) {
	place := fmt.Sprintf("%q", append([]string{edit.File}, edit.Keys...))
	i, ok := e.index[place]
	if !ok {
		i, e.index[place], e.list = len(e.list), len(e.list), append(e.list, edit)
	}
	kept := &e.list[i]
	kept.version = osv.Later(kept.version, edit.version)
	kept.To = kept.prefix + kept.version
}

// Edits returns the edits that carry out upgrades, each of which must have To set.
func (p *Project) Edits(upgrades []Upgrade) []Edit {
	all := edits{index: map[string]int{}}
	for _, u := range upgrades {
		for _, d := range p.dependencies[u.Package.Name] {
			locked := p.latest(d.name, d.wanted)
			// npm refuses an override that overlaps with the root's own range.
			overlaps := !u.Direct && p.Manager == lockfile.Npm && d.file == p.manifests[0].Path && allows(d.wanted, u.Package.Version)
			if locked == u.Package.Version || overlaps {
				all.add(Edit{File: d.file, Keys: d.keys, From: d.spec, name: d.name, prefix: prefixOf(d.spec, d.wanted), version: osv.Later(u.To, locked)})
			}
		}
		if raised := p.raiseOverrides(&all, u); !raised && !u.Direct {
			all.add(p.newOverride(u))
		}
	}
	return slices.DeleteFunc(all.list, func(e Edit) bool { return e.From == e.To })
}

// withEdits returns the text of m after its own edits.
func (m manifest) withEdits(own []Edit) (text []byte, err error) {
	set := setString
	if m.isYAML() {
		set = setYAML
	}
	text = m.Data
	for _, e := range own {
		if text, err = set(text, e.Keys, e.To); err != nil {
			return nil, hint.Wrap(fmt.Errorf("edit %s: %s", safetext.Path(m.Path), safetext.Path(err.Error())), "make this change by hand")
		}
	}
	return text, nil
}

// prefixOf returns the text to put before a new version, so that spec keeps its alias and
// its operator: "npm:other@~" for "npm:other@~1.2.3".
func prefixOf(spec, wanted string) string {
	alias := strings.TrimSuffix(spec, wanted)
	if alias != "" && !strings.HasSuffix(alias, "@") && alias != "npm:" {
		alias += "@"
	}
	bare := strings.TrimLeft(wanted, "^~>=v")
	numbers, _, _ := strings.Cut(bare, "-")
	if strings.ContainsAny(bare, " |<") || strings.Count(numbers, ".") != 2 || strings.Trim(numbers, "0123456789.") != "" {
		return alias + "^"
	}
	operator := strings.TrimSuffix(wanted, bare)
	if operator == ">" {
		operator = ">="
	}
	return alias + operator
}

// raiseOverrides updates the existing overrides that keep a package at the affected version,
// since they would win over a new override.
func (p *Project) raiseOverrides(all *edits, u Upgrade) (raised bool) {
	for _, o := range p.overrides[u.Package.Name] {
		if allows(o.wanted, u.Package.Version) {
			raised = true
			all.add(Edit{File: o.file, Keys: o.keys, From: o.spec, name: o.name, prefix: prefixOf(o.spec, o.wanted), version: u.To})
		}
	}
	return raised
}

func (p *Project) newOverride(u Upgrade) Edit {
	key, version := u.Package.Name, u.To
	if p.Manager.ScopesOverrides() {
		key += "@>=" + u.Package.Version + " <" + u.To
	} else {
		// This override applies to every copy of the package, so it must not downgrade any.
		version = osv.Later(version, p.latest(key, anyVersion))
	}
	keys := append(slices.Clone(p.overrideKeys), key)
	from := p.overridesFile.Text(keys...)
	return Edit{File: p.overridesFile.Path, Keys: keys, From: from, name: u.Package.Name, prefix: "^", version: version}
}
