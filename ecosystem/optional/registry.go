package optional

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

const (
	maxMetadataSize = 64 << 20
	maxTarballSize  = 512 << 20
)

// A Release is what a registry says of one version of a package.
type Release struct {
	Package   lockfile.Package
	Platforms lockfile.Platforms
	// Dependencies has the optional ones too, and not those that come in the tarball.
	Dependencies map[string]string
	Optional     []string
	// Tarball is a URL on the registry's host, and Integrity its digests.
	Tarball, Integrity string
}

// A Registry is one of the user's own npm registries.
type Registry struct {
	URL    string
	Client *http.Client
}

// LookUp asks the registry about a release.
func (r Registry) LookUp(ctx context.Context, p lockfile.Package) (*Release, error) {
	base := strings.TrimSuffix(r.URL, "/") + "/"
	body, err := r.get(ctx, base+strings.Replace(p.Name, "/", "%2f", 1), "Accept", "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.5")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := textfile.ReadAll(body, maxMetadataSize)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	version := gjson.GetBytes(data, "versions."+gjson.Escape(p.Version))
	if json.Unmarshal([]byte(version.Raw), &fields) != nil {
		return nil, errors.New("the registry does not have that version")
	}

	release := &Release{Package: p, Platforms: lockfile.PlatformsOf(fields), Dependencies: dependenciesIn(fields["dependencies"])}
	optional := dependenciesIn(fields["optionalDependencies"])
	maps.Copy(release.Dependencies, optional)
	release.Optional = slices.Sorted(maps.Keys(optional))
	for _, key := range []string{"bundleDependencies", "bundledDependencies"} {
		names, _ := fields[key].([]any)
		maps.DeleteFunc(release.Dependencies, func(name, _ string) bool { return fields[key] == true || slices.Contains(names, any(name)) })
	}
	dist := archive.Dist{Tarball: version.Get("dist.tarball").Str, Integrity: version.Get("dist.integrity").Str, Shasum: version.Get("dist.shasum").Str}
	release.Tarball, release.Integrity = dist.URL(base, p.Name, p.Version), dist.Digests()
	return release, nil
}

// Download writes a release's tarball to w, and fails if that does not match the integrity
// that the registry gives.
func (r Registry) Download(ctx context.Context, release *Release, w io.Writer) (archive.Digests, error) {
	// This header makes the tarball cache skip an old copy of a version that was published again.
	body, err := r.get(ctx, release.Tarball, "Pacote-Integrity", release.Integrity)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	digests, size, err := archive.Digest(w, io.LimitReader(body, maxTarballSize+1))
	switch {
	case err != nil:
		return nil, err
	case size > maxTarballSize:
		return nil, fmt.Errorf("its tarball is larger than %d MiB", maxTarballSize>>20)
	case !digests.Match(release.Integrity):
		return nil, hint.Wrap(errors.New("its tarball does not have the integrity that the registry gives"), "tell whoever runs the registry")
	}
	return digests, nil
}

func (r Registry) get(ctx context.Context, address, header, value string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "fend")
	request.Header.Set(header, value)
	response, err := r.Client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the URL of a redirect may hold a signature
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		why := strings.TrimSpace(response.Status + " " + gjson.GetBytes(text, "error").Str)
		err := fmt.Errorf("%s answered %s", request.URL.Host, safetext.Line(why, 300))
		if response.StatusCode == http.StatusUnauthorized {
			err = hint.Wrap(err, facts.ImportTokensAndInstall)
		}
		return nil, err
	}
	return response.Body, nil
}
