package runtimes

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // only to compare with a hash that a project gives
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/vmm/cache"
)

const (
	maxMetadataSize = 128 << 20
	maxTarballSize  = 256 << 20
	registrySetting = "registry in ~/.npmrc"
)

var publishedVersion = regexp.MustCompile(`^\d{1,6}\.\d{1,6}\.\d{1,6}(-[0-9A-Za-z.-]{1,64})?$`)

// An npmPackage is what a registry says of one package.
type npmPackage struct {
	name     string
	registry *cache.Mirror
	client   *http.Client
	Versions map[string]struct {
		// Engines is an object in all but the oldest packages.
		Engines any
		Dist    archive.Dist
	}
}

// asInstaller asks a registry for only the metadata that an installer needs,
// which is many times smaller. It looks up the credentials for each request
// anew, so that none follows a redirect to another host.
type asInstaller struct {
	next          http.RoundTripper
	registry      *url.URL
	authorization func(*url.URL) string
}

func (a asInstaller) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Accept", "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.5")
	if a.authorization != nil {
		value := a.authorization(req.URL)
		// As npm does, for a registry whose tarballs are beside its path.
		if value == "" && req.URL.Scheme == a.registry.Scheme && req.URL.Host == a.registry.Host {
			value = a.authorization(a.registry)
		}
		if value != "" {
			req.Header.Set("Authorization", value)
		}
	}
	return a.next.RoundTrip(req)
}

// filtered puts [ToolOptions.FilterMetadata] before the requests for one package's metadata.
type filtered struct {
	next http.RoundTripper
	name string
	opts ToolOptions
}

func (f filtered) RoundTrip(req *http.Request) (*http.Response, error) {
	if f.opts.FilterMetadata == nil || !strings.HasSuffix(req.URL.Path, "/"+f.name) {
		return f.next.RoundTrip(req)
	}
	return f.opts.FilterMetadata(req, f.name, f.next)
}

func lookUp(ctx context.Context, name string, opts ToolOptions) (*npmPackage, error) {
	client := *cmp.Or(opts.Client, http.DefaultClient)
	scope, _, _ := strings.Cut(name, "/")
	registry, err := cache.NewMirror(cmp.Or(opts.Scopes[scope], opts.Registry), registrySetting, &client)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(registry.String())
	if err != nil {
		return nil, err
	}
	client.Transport = asInstaller{filtered{cmp.Or(client.Transport, http.DefaultTransport), name, opts}, base, opts.Authorization}
	data, err := registry.Get(ctx, strings.Replace(name, "/", "%2f", 1), maxMetadataSize)
	if err != nil {
		return nil, err
	}
	p := &npmPackage{name: name, registry: registry, client: &client}
	if err := json.Unmarshal(data, p); err != nil {
		return nil, registry.WithHint(fmt.Errorf("read the versions of %s from %s: %w", name, registry, err))
	}
	return p, nil
}

func (p *npmPackage) releases() (releases []toolRelease) {
	for version, published := range p.Versions {
		if publishedVersion.MatchString(version) {
			engines, _ := published.Engines.(map[string]any)
			node, _ := engines["node"].(string)
			if !IsRange(node) {
				node = ""
			}
			releases = append(releases, toolRelease{version, node})
		}
	}
	return releases
}

// tarball returns one version, verified.
func (p *npmPackage) tarball(ctx context.Context, version string) ([]byte, error) {
	published, ok := p.Versions[version]
	if !ok {
		return nil, p.registry.WithHint(fmt.Errorf("%s has no %s@%s", p.registry, p.name, version))
	}
	if published.Dist.Digests() == "" {
		return nil, p.registry.WithHint(fmt.Errorf("%s gives no SHA-512 or SHA-1 to check %s@%s against", p.registry, p.name, version))
	}
	address, err := url.Parse(published.Dist.URL(p.registry.String(), p.name, version))
	if err != nil {
		return nil, err
	}
	file := strings.TrimPrefix(address.EscapedPath(), "/")
	address.Path, address.RawPath = "/", ""
	host, err := cache.NewMirror(address.String(), registrySetting, p.client)
	if err != nil {
		return nil, err
	}
	data, err := host.Get(ctx, file, maxTarballSize)
	if err != nil {
		return nil, err
	}
	verifier, matches := archive.Verifier(published.Dist.Digests())
	if _, err := verifier.Write(data); err != nil || !matches() {
		return nil, p.registry.WithHint(fmt.Errorf("%s@%s from %s does not match its checksum", p.name, version, p.registry))
	}
	return data, nil
}

// hashesOf returns each way in which a packageManager field may pin data.
func hashesOf(data []byte) string {
	return fmt.Sprintf("sha1.%x sha224.%x sha256.%x sha384.%x sha512.%x",
		sha1.Sum(data), sha256.Sum224(data), sha256.Sum256(data), sha512.Sum384(data), sha512.Sum512(data)) //nolint:gosec // see the import
}
