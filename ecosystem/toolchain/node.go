package toolchain

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// nvmSetting is a key=value line, which a range such as >=20 is not.
var nvmSetting = regexp.MustCompile(`^[\w.-]+\s*=`)

// node puts every pin before every range: in a monorepo the root's .nvmrc says
// which Node to use, and a package's engines only which ones it supports.
func (f *files) node(cfg *config.Config) (versionSpec, error) {
	configured := setting("runtime.node", cfg.Node, cfg.NodeLayer)
	if configured.source != "" && cfg.NodeLayer == config.LayerProject {
		return configured, nil
	}
	found, err := f.nearest(
		f.versionFile(".nvmrc"),
		f.versionFile(".node-version"),
		func(dir folder) (versionSpec, error) { return f.mise(dir, "node", "nodejs") },
		func(dir folder) (versionSpec, error) { return f.toolVersions(dir, "nodejs", "node") },
		func(dir folder) (versionSpec, error) { return f.volta(dir.manifest, "node") },
	)
	if found.source == "" && err == nil {
		found, err = f.nearest(
			func(dir folder) (versionSpec, error) {
				return dir.manifest.devEngine("runtime", "node").onlyIf(runtimes.IsNodeWant), nil
			},
			func(dir folder) (versionSpec, error) {
				return dir.manifest.versionSpec("engines", "node").onlyIf(runtimes.IsNodeWant), nil
			},
		)
	}
	if found.text == "" || strings.EqualFold(found.text, "system") {
		return configured, err
	}
	if codename, ok := strings.CutPrefix(strings.ToLower(found.text), "lts-"); ok {
		found.text = "lts/" + codename // as asdf and mise write it
	}
	return found, err
}

func (f *files) versionFile(base string) finder {
	return func(dir folder) (versionSpec, error) {
		name := path.Join(dir.path, base)
		lines, err := f.lines(name)
		written := len(lines)
		switch lines = slices.Compact(slices.DeleteFunc(lines, nvmSetting.MatchString)); len(lines) {
		case 0:
			if written > 0 {
				f.notice(facts.VersionFileEmpty{Path: name})
			}
			return versionSpec{}, err
		case 1:
			return versionSpec{strings.Trim(lines[0], `"'`), shown(name)}, nil
		}
		return versionSpec{}, hint.Wrap(fmt.Errorf("%s has %d lines where one version should be", shown(name), len(lines)), "leave one, such as 22")
	}
}

// setting returns a key of [runtime]. In the user's own file it is only a default, and any
// version that a project names wins over it.
func setting(key, value string, layer config.Layer) versionSpec {
	if value == "" {
		return versionSpec{}
	}
	return versionSpec{value, key + " in " + layer.String()}
}
