package runtimes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/vmm/cache"
)

// The package managers. Node comes with an npm, which a layer of [Npm] replaces.
const (
	Npm  = programs.Npm
	Pnpm = programs.Pnpm
	Yarn = programs.Yarn
	Bun  = programs.Bun
)

// The labels of a tool.
const (
	labelEngines = "engines"     // the range of Node that it runs on
	labelHashes  = "hashes"      // each that a packageManager field may give for it
	labelOwnURL  = "own-default" // the registry that it uses when nothing names another
)

const (
	// ToolRevision must grow with each change to what a tool's layer holds.
	ToolRevision = 1
	toolSpace    = 300e6
)

// A ToolWant says which versions of a package manager will do.
type ToolWant struct {
	// Name is [Npm], [Pnpm], [Yarn] or [Bun].
	Name string
	// Versions is a version or an npm range. If it is empty, any release will do.
	Versions string
	// Prefer, unless empty, is the range to choose from where Versions and Node allow.
	Prefer string
	// Hash, unless empty, is "algorithm.digest", as in package.json's packageManager.
	Hash string
}

func (w ToolWant) String() string {
	return strings.TrimSpace(w.Name + " " + safetext.Line(w.Versions, maxWant))
}

// A toolRelease is one version of a package manager, in the cache or in a registry.
type toolRelease struct{ version, engines string }

func inRange(versions, version string) bool {
	c, err := semver.NPM.ParseConstraint(cmp.Or(versions, "*"))
	return err == nil && c.Match(version)
}

// fits skips the check of Node's version for a release that was asked for exactly. That
// release then says itself that Node is too old.
func (w ToolWant) fits(r toolRelease, node string) bool {
	return r.version == w.Versions || inRange(w.Versions, r.version) && inRange(r.engines, node)
}

// pick returns the newest release that fits, and whether it is a preferred one.
func (w ToolWant) pick(releases []toolRelease, node string) (best toolRelease, preferred bool) {
	for _, r := range releases {
		if !w.fits(r, node) {
			continue
		}
		liked := r.version == w.Versions || inRange(w.Prefer, r.version)
		if best.version == "" || liked && !preferred || liked == preferred && semver.NPM.Compare(r.version, best.version) > 0 {
			best, preferred = r, liked
		}
	}
	return best, preferred
}

// ToolOptions say where package managers come from, and what they run on.
type ToolOptions struct {
	// Arch is "amd64" or "arm64". The default is the host's.
	Arch string
	// Node is the version of Node.
	Node string
	// Registry is the URL of the user's registry, and Scopes maps "@scope" to another.
	Registry string
	Scopes   map[string]string
	// Authorization, unless nil, returns the header of that name for a request, or "".
	Authorization func(*url.URL) string
	Client        *http.Client
	Progress      func(cache.Progress)
	// FilterMetadata, unless nil, makes each request for the releases that a range is chosen from.
	FilterMetadata func(r *http.Request, name string, next http.RoundTripper) (*http.Response, error)
}

// A Tool is a package manager's layer, which goes beside Node's. Release it when no sandbox uses it.
type Tool struct {
	*cache.Layer
	// Program is [Npm], [Pnpm], [Yarn] or [Bun].
	Program, Version string
}

func (t *Tool) hasHash(hash string) bool {
	return hash == "" || slices.Contains(strings.Fields(t.Labels[labelHashes]), strings.ToLower(hash))
}

// OwnRegistry returns the tool's default registry, if that is not the same as npm's.
func (t *Tool) OwnRegistry() string { return t.Labels[labelOwnURL] }

// EnsureTool returns a package manager that fits want, and never one that does
// not. It uses the network only if the cache has none of the preferred versions.
func EnsureTool(ctx context.Context, c *cache.Cache, want ToolWant, opts ToolOptions) (*Tool, error) {
	opts.Arch = cmp.Or(opts.Arch, runtime.GOARCH)
	if _, err := semver.NPM.ParseConstraint(cmp.Or(want.Versions, "*")); err != nil || len(want.Versions) > maxWant {
		err := fmt.Errorf("%q is not a version of %s", safetext.Line(want.Versions, maxWant), want.Name)
		return nil, hint.Wrap(err, "write a version (1.2.3) or a range (>=1)")
	}
	f := toolFinder{cache: c, want: want, opts: opts}
	layer, err := f.find(ctx)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", want, err)
	}
	tool := &Tool{Layer: layer, Program: want.Name, Version: strings.TrimPrefix(layer.Name, f.name(""))}
	if !tool.hasHash(want.Hash) {
		tool.Release()
		err := fmt.Errorf("%s %s from your registry does not have the hash that the project gives for it", want.Name, tool.Version)
		return nil, hint.Wrap(err, "if the version was changed by hand, remove the old hash after its +; if not, distrust that registry's copy")
	}
	return tool, nil
}

type toolFinder struct {
	cache *cache.Cache
	want  ToolWant
	opts  ToolOptions
}

func (f toolFinder) name(version string) string {
	return f.want.Name + "-" + f.opts.Arch + "-" + version
}

func (f toolFinder) find(ctx context.Context) (*cache.Layer, error) {
	var cached []toolRelease
	for _, info := range f.cache.List() {
		if version, ok := strings.CutPrefix(info.Name, f.name("")); ok && info.Revision == ToolRevision {
			cached = append(cached, toolRelease{version, info.Labels[labelEngines]})
		}
	}
	best, preferred := f.want.pick(cached, f.opts.Node)
	var failure error
	if !preferred {
		layer, err := f.fromRegistry(ctx)
		if err == nil || best.version == "" || ctx.Err() != nil {
			return layer, err
		}
		failure = err
	}
	if layer, err := f.cache.Find(ctx, f.name(best.version), ToolRevision); layer != nil || err != nil {
		return layer, err
	}
	if failure != nil {
		return nil, failure
	}
	return f.fromRegistry(ctx)
}
