package runtimes

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// These name the npm package that holds each program, by architecture.
var (
	bunPackages  = map[string]string{"amd64": "@oven/bun-linux-x64", "arm64": "@oven/bun-linux-aarch64"}
	pnpmPrograms = map[string]string{"amd64": "@pnpm/exe.linux-x64", "arm64": "@pnpm/exe.linux-arm64"}
)

const berryPackage = "@yarnpkg/cli-dist"

var classicDefault = regexp.MustCompile(`\bYARN_REGISTRY = ['"](https://[^'"\s]+)['"]`)

func toolDir(name string) string { return "lib/node_modules/" + name }

func atLeast(version, major string) bool { return semver.NPM.Compare(version, major+".0.0-0") >= 0 }

// packages returns the npm packages in which the wanted versions may be, the likelier first.
func (f toolFinder) packages() []string {
	switch f.want.Name {
	case Bun:
		return []string{bunPackages[f.opts.Arch]}
	case Yarn:
		if strings.HasPrefix(f.want.Versions, "1.") || f.want.Prefer == "1" {
			return []string{Yarn, berryPackage}
		}
		return []string{berryPackage, Yarn}
	}
	return []string{f.want.Name}
}

func (f toolFinder) fromRegistry(ctx context.Context) (*cache.Layer, error) {
	cache.NewMeter(f.opts.Progress, facts.LookingFor(f.want.String()), 0)
	if publishedVersion.MatchString(f.want.Versions) {
		f.opts.FilterMetadata = nil // like a lockfile, the project has already chosen
	}
	var p *npmPackage
	for _, name := range f.packages() {
		var err error
		if p, err = lookUp(ctx, name, f.opts); err != nil {
			return nil, err
		}
		if r, _ := f.want.pick(p.releases(), f.opts.Node); r.version != "" {
			return f.cache.Ensure(ctx, cache.Recipe{
				Name: f.name(r.version), Revision: ToolRevision, Title: f.want.Name + " " + r.version, Space: toolSpace,
				Build: func(ctx context.Context, d *cache.Draft) error { return f.build(ctx, d, p, r) },
			}, f.opts.Progress)
		}
	}
	err := fmt.Errorf("%s has no such release that runs on Node %s", p.registry, f.opts.Node)
	if f.opts.FilterMetadata != nil {
		return nil, hint.Wrap(err, "change the version of %s, or of Node, that the project asks for; a very new release needs `--min-age off`", f.want.Name)
	}
	return nil, hint.Wrap(err, "change the version of %s, or of Node, that the project asks for", f.want.Name)
}

// build unpacks a release, and runs nothing of it.
func (f toolFinder) build(ctx context.Context, d *cache.Draft, p *npmPackage, r toolRelease) error {
	cache.NewMeter(f.opts.Progress, facts.Downloading(f.want.Name+" "+r.version), 0)
	dir := toolDir(f.want.Name)
	tarball, err := addPackage(ctx, d, p, r.version, func(name string) string { return dir + "/" + name })
	if err != nil {
		return err
	}
	d.Labels[labelEngines], d.Labels[labelHashes] = r.engines, hashesOf(tarball)

	finish := func(d *cache.Draft) error { return linkPrograms(d, f.want.Name) }
	switch {
	case f.want.Name == Npm:
		finish = finishNpm
	case f.want.Name == Pnpm && atLeast(r.version, "12"):
		// pnpm 12 is a native program. Its install script would put it in place of a placeholder.
		f.opts.FilterMetadata = nil // the version is settled
		if p, err = lookUp(ctx, pnpmPrograms[f.opts.Arch], f.opts); err != nil {
			return err
		}
		program := map[string]string{Pnpm: dir + "/" + Pnpm}
		if _, err := addPackage(ctx, d, p, r.version, func(name string) string { return program[name] }); err != nil {
			return err
		}
	case f.want.Name == Yarn && atLeast(r.version, "2"):
		// Corepack takes the hash of the script, which it gets from elsewhere.
		script, _ := fs.ReadFile(d.Tree, dir+"/bin/yarn.js")
		d.Labels[labelHashes] += " " + hashesOf(script)
	case f.want.Name == Yarn:
		source, _ := fs.ReadFile(d.Tree, dir+"/lib/cli.js")
		if m := classicDefault.FindSubmatch(source); m != nil {
			d.Labels[labelOwnURL] = string(m[1])
		}
	}
	if err := finish(d); err != nil {
		return p.registry.WithHint(fmt.Errorf("%s@%s from %s: %w", p.name, r.version, p.registry, err))
	}
	return nil
}

// addPackage returns the tarball that it unpacked. place is given each name below the top folder.
func addPackage(ctx context.Context, d *cache.Draft, p *npmPackage, version string, place func(string) string) ([]byte, error) {
	tarball, err := p.tarball(ctx, version)
	if err != nil {
		return nil, err
	}
	err = unpack(d.Tree, bytes.NewReader(tarball), func(name string) string {
		if _, name, below := strings.Cut(name, "/"); below {
			return place(name)
		}
		return ""
	})
	if err != nil {
		return nil, p.registry.WithHint(fmt.Errorf("unpack %s@%s: %w", p.name, version, err))
	}
	return tarball, nil
}

// linkPrograms puts in [programsDir] those of the tool's commands that its package has.
func linkPrograms(d *cache.Draft, tool string) error {
	manifest := struct{ Bin map[string]string }{map[string]string{"bun": "bin/bun", "bunx": "bin/bun"}}
	if tool != Bun {
		data, _ := fs.ReadFile(d.Tree, toolDir(tool)+"/package.json")
		if err := json.Unmarshal(data, &manifest); err != nil {
			return fmt.Errorf("read its package.json: %w", err)
		}
	}
	for command, script := range manifest.Bin {
		if programs.Of(command).Name != tool {
			continue
		}
		script = path.Join(toolDir(tool), path.Clean("/"+script))
		if err := makeExecutable(d, script); err != nil {
			return err
		}
		if err := d.Tree.Symlink("../"+script, programsDir+"/"+command); err != nil {
			return err
		}
	}
	_, err := fs.Stat(d.Tree, programsDir+"/"+tool)
	return err
}

func makeExecutable(d *cache.Draft, name string) error {
	file, err := d.Tree.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Mode()&0o111 != 0 {
		return err
	}
	return d.Tree.Copy(name, 0o755, info.Size(), file)
}
