package runtimes

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/cache/fstree"
)

const (
	defaultMirror = "https://nodejs.org/dist"
	maxListSize   = 16 << 20
)

var listedVersion = regexp.MustCompile(`^v\d{1,6}\.\d{1,6}\.\d{1,6}$`)

func (f finder) fromMirror(ctx context.Context) (*cache.Layer, error) {
	mirror, err := cache.NewMirror(cmp.Or(f.opts.Mirror, defaultMirror), "node_mirror in config.toml", f.opts.Client)
	if err != nil {
		return nil, err
	}
	cache.NewMeter(f.opts.Progress, facts.LookingFor(f.want.String()), 0)
	platform := platforms[f.opts.Arch].name
	releases, err := listReleases(ctx, mirror, platform)
	if err != nil {
		return nil, err
	}
	r, ok := f.want.pick(releases)
	if !ok {
		err := fmt.Errorf("%s has no such release for %s", mirror, platform)
		return nil, hint.Wrap(err, "change the version that the project asks for to one that exists")
	}
	layer, err := f.ensure(ctx, r, func(ctx context.Context, d *cache.Draft) error {
		return f.download(ctx, d, mirror, r.version)
	})
	if err != nil || f.want.alias == "" || slices.Contains(strings.Fields(layer.Labels[labelAliases]), f.want.alias) {
		return layer, err
	}
	// This release was cached before the alias pointed to it. Recording the alias lets the next call work offline.
	if err := layer.SetLabel(labelAliases, strings.Join(r.aliases, " ")); err != nil {
		layer.Release()
		return nil, err
	}
	return layer, nil
}

func listReleases(ctx context.Context, mirror *cache.Mirror, platform string) ([]release, error) {
	data, err := mirror.Get(ctx, "index.json", maxListSize)
	if err != nil {
		return nil, err
	}
	var entries []struct {
		Version string   `json:"version"`
		Files   []string `json:"files"`
		LTS     any      `json:"lts"` // false, or a code name
	}
	if err := json.Unmarshal(data, &entries); err != nil {
		return nil, mirror.WithHint(fmt.Errorf("read index.json from %s: %w", mirror, err))
	}
	var releases []release
	for _, e := range entries {
		if listedVersion.MatchString(e.Version) && slices.Contains(e.Files, platform) {
			lts, _ := e.LTS.(string)
			releases = append(releases, release{version: e.Version[1:], lts: strings.ToLower(lts)})
		}
	}
	slices.SortFunc(releases, func(a, b release) int { return byVersion(b, a) })
	if len(releases) > 0 {
		releases[0].aliases = []string{aliasLatest}
	}
	if i := slices.IndexFunc(releases, func(r release) bool { return r.lts != "" }); i >= 0 {
		releases[i].aliases = append(releases[i].aliases, aliasLTS, aliasDefault)
	}
	return releases, nil
}

func (f finder) download(ctx context.Context, d *cache.Draft, mirror *cache.Mirror, version string) error {
	dir := "v" + version + "/"
	top := "node-v" + version + "-" + platforms[f.opts.Arch].name
	name := top + ".tar.gz"
	sums, err := mirror.Get(ctx, dir+"SHASUMS256.txt", maxListSize)
	if err != nil {
		return err
	}
	digest := checksumOf(name, string(sums))
	if digest == "" {
		return mirror.WithHint(fmt.Errorf("%sSHASUMS256.txt at %s does not list %s", dir, mirror, name))
	}
	meter := cache.NewMeter(f.opts.Progress, facts.Downloading("Node "+version), 0)
	file, err := d.Download(ctx, mirror, cache.Remote{Path: dir + name, SHA256: digest}, meter)
	if err != nil {
		return err
	}
	defer file.Close()

	cache.NewMeter(f.opts.Progress, facts.Unpacking("Node "+version), 0)
	err = unpack(d.Tree, file, func(name string) string {
		if name, ok := strings.CutPrefix(name, top+"/"); ok && belongsInOverlay(name) {
			return name
		}
		return ""
	})
	if err != nil {
		return mirror.WithHint(fmt.Errorf("unpack %s: %w", name, err))
	}
	return nil
}

// unpack adds the files of a .tar.gz, under the names that place gives them.
func unpack(tree *fstree.Tree, tarball io.Reader, place func(name string) string) error {
	archive, err := gzip.NewReader(tarball)
	if err != nil {
		return err
	}
	batch, err := tree.ReadTar(archive, place)
	if err != nil {
		return err
	}
	return tree.Add(batch)
}

func checksumOf(name, sums string) string {
	for line := range strings.Lines(sums) {
		if words := strings.Fields(line); len(words) == 2 && words[1] == name {
			return strings.ToLower(words[0])
		}
	}
	return ""
}
