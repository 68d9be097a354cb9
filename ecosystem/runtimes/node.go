// Package runtimes provides the read-only layers that a command sees at /usr/local.
// [EnsureNode] takes Node from the cache, from the host, or from the official download;
// [EnsureTool] takes npm, pnpm, yarn or bun from the user's registry. Node's layer is called
// the overlay.
package runtimes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// revision must grow with each change to what an overlay holds.
const revision = 1

// buildSpace covers a download, its files, and the disk image made of those.
const buildSpace = 500e6

// The labels of an overlay.
const (
	labelRegistry = "registry"
	labelOldGyp   = "npm_config_nodedir" // set if [Node.Env] should have that variable
	labelLTS      = "lts"
	labelAliases  = "aliases"
)

// NodeOptions say which Node is wanted, and where to get it. The zero value works.
type NodeOptions struct {
	// Arch is "amd64" or "arm64". The default is the host's.
	Arch string
	// Want is a version ("22", "v20.11.1"), an npm range, "lts/*", "lts/iron" or
	// "node". If it is empty, the host's Node will do, or else the current LTS.
	Want string
	// Mirror is laid out like the official download site, which is the default.
	Mirror string
	// HostNode is the path of the host's node, or "".
	HostNode string
	Client   *http.Client
	Progress func(cache.Progress)
}

// A Node is an overlay with node, npm and Node's headers. Release it when no sandbox uses it.
type Node struct {
	*cache.Layer
	// Version has no leading "v".
	Version string
	// DefaultRegistry is the URL that this npm uses when nothing names another.
	DefaultRegistry string
}

// Env returns the variables, as NAME=VALUE, that make node-gyp build against
// the overlay's headers instead of downloading them. One of tools may bring another node-gyp.
func (n *Node) Env(tools ...*Tool) []string {
	labels := n.Labels
	for _, tool := range tools {
		if tool.Program == Npm {
			labels = tool.Labels
		}
	}
	env := []string{"npm_package_config_node_gyp_nodedir=" + guest.RuntimeDir}
	if labels[labelOldGyp] != "" {
		env = append(env, "npm_config_nodedir="+guest.RuntimeDir)
	}
	return env
}

// Fits reports whether this Node is one that [NodeOptions.Want] could ask for.
func (n *Node) Fits(text string) bool {
	w, err := parseWant(text)
	return err == nil && w.fits(labelled(n.Version, n.Labels))
}

func labelled(version string, labels map[string]string) release {
	return release{version, labels[labelLTS], strings.Fields(labels[labelAliases])}
}

// EnsureNode returns a Node that fits opts.Want, and never one that does not.
// It uses the network only if neither the cache nor the host has one.
func EnsureNode(ctx context.Context, c *cache.Cache, opts NodeOptions) (*Node, error) {
	opts.Arch = cmp.Or(opts.Arch, runtime.GOARCH)
	if _, ok := platforms[opts.Arch]; !ok {
		return nil, fmt.Errorf("there is no Node for %q, only for amd64 and arm64", opts.Arch)
	}
	want, err := parseWant(opts.Want)
	if err != nil {
		return nil, err
	}
	f := finder{cache: c, opts: opts, want: want, host: findHostNode(opts.HostNode)}
	layer, err := f.find(ctx)
	if err != nil {
		return nil, err
	}
	return &Node{Layer: layer, Version: strings.TrimPrefix(layer.Name, f.name("")), DefaultRegistry: layer.Labels[labelRegistry]}, nil
}

type finder struct {
	cache *cache.Cache
	opts  NodeOptions
	want  want
	host  *hostNode // nil if there is none
}

func (f finder) name(version string) string { return "node-" + f.opts.Arch + "-" + version }

func (f finder) find(ctx context.Context) (*cache.Layer, error) {
	// With no pin the host comes first, so that the sandbox follows when the user upgrades Node.
	sources := []func(context.Context) (*cache.Layer, error){f.fromCache, f.fromHost}
	if f.want.text == "" {
		sources[0], sources[1] = f.fromHost, f.fromCache
	}
	for _, source := range sources {
		if layer, err := source(ctx); layer != nil || err != nil {
			return layer, err
		}
	}
	layer, err := f.fromMirror(ctx)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", f.want, err)
	}
	return layer, nil
}

func (f finder) fromCache(ctx context.Context) (*cache.Layer, error) {
	var cached []release
	for _, info := range f.cache.List() {
		if version, ok := strings.CutPrefix(info.Name, f.name("")); ok && info.Revision == revision {
			cached = append(cached, labelled(version, info.Labels))
		}
	}
	best, ok := f.want.pick(cached)
	if !ok {
		return nil, nil
	}
	return f.cache.Find(ctx, f.name(best.version), revision)
}

func (f finder) fromHost(ctx context.Context) (*cache.Layer, error) {
	if f.host == nil || !f.want.fits(f.host.release) {
		return nil, nil
	}
	if layer, err := f.cache.Find(ctx, f.name(f.host.version), revision); layer != nil || err != nil {
		return layer, err
	}
	if !f.host.runsIn(f.opts.Arch) {
		return nil, nil
	}
	return f.ensure(ctx, f.host.release, func(ctx context.Context, d *cache.Draft) error {
		cache.NewMeter(f.opts.Progress, facts.CopyingNode(f.host.version), 0)
		if err := f.host.copyTo(ctx, d.Tree); err != nil {
			err = fmt.Errorf("copy the Node in %s: %w", f.host.prefix, err)
			return hint.Wrap(err, "make its files readable, or install it again")
		}
		return nil
	})
}

// ensure builds an overlay of the files that fill supplies, unless the cache has that release.
func (f finder) ensure(ctx context.Context, r release, fill func(context.Context, *cache.Draft) error) (*cache.Layer, error) {
	return f.cache.Ensure(ctx, cache.Recipe{
		Name:     f.name(r.version),
		Revision: revision,
		Title:    "Node " + r.version,
		Space:    buildSpace,
		Build: func(ctx context.Context, d *cache.Draft) error {
			if err := fill(ctx, d); err != nil {
				return err
			}
			d.Labels[labelLTS] = r.lts
			d.Labels[labelAliases] = strings.Join(r.aliases, " ")
			return finish(d)
		},
	}, f.opts.Progress)
}

// DefaultRegistry returns [Node.DefaultRegistry] of the newest Node in the
// cache, or "" if there is none yet.
func DefaultRegistry(c *cache.Cache) string { return c.Label(labelRegistry) }
