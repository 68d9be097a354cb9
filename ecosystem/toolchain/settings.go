package toolchain

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/ecosystem/userconfig"
)

const rootsFile = guest.FilesDir + "/" + guest.RootsFile

// AddSettings completes the files of [guest.FilesDir], which have the npmrc,
// with the same registries for the tools that do not read that. Each is a
// tool's weakest layer of settings, so a project's own still win.
func (n Needs) AddSettings(files map[string][]byte, registry userconfig.Registry, defaultRegistry string) {
	registry.Default = cmp.Or(registry.Default, defaultRegistry)
	// The sandbox's npm cannot update itself. A later line, which is the user's, wins.
	files[guest.NpmrcFile] = slices.Concat([]byte("update-notifier=false\n"), files[guest.NpmrcFile])
	// The overlay, where npm would put global packages, is read-only.
	files[guest.NpmrcFile] = fmt.Appendf(files[guest.NpmrcFile], "prefix=%s/.local\n", guest.Home)
	files[settings.YarnClassicFile] = fmt.Appendf(nil, "disable-self-update-check true\nregistry %s\n", quoted(registry.Default))
	files[settings.YarnBerryFile] = append(yarnrc(registry), n.pnpSettings()...)
	files[settings.PipFile] = n.pipConf()
	n.user.addTo(files)
}

// Env returns, as NAME=VALUE, fend's settings that have no file, or that must win over a project's.
func (n Needs) Env() []string {
	if n.pnp {
		return append(n.pythonEnv(), "YARN_ENABLE_GLOBAL_CACHE=false")
	}
	return n.pythonEnv()
}

// quoted writes a URL in a way that yarn does not take for a variable.
func quoted(url string) string { return fmt.Sprintf("%q", strings.ReplaceAll(url, "$", "%24")) }

func yarnrc(r userconfig.Registry) []byte {
	text := fmt.Appendf(nil, "enableTelemetry: false\nnpmRegistryServer: %s\n", quoted(strings.TrimSuffix(r.Default, "/")))
	urls := []string{r.Default}
	for i, scope := range slices.Sorted(maps.Keys(r.Scopes)) {
		if i == 0 {
			text = append(text, "npmScopes:\n"...)
		}
		text = fmt.Appendf(text, "  %q:\n    npmRegistryServer: %s\n", scope[1:], quoted(strings.TrimSuffix(r.Scopes[scope], "/")))
		urls = append(urls, r.Scopes[scope])
	}
	for i, u := range withoutTLS(urls) {
		if i == 0 {
			text = append(text, "unsafeHttpWhitelist:\n"...)
		}
		text = fmt.Appendf(text, "  - %q\n", u.Hostname())
	}
	return text
}

// withoutTLS returns the URLs that the user chose to write with http, which some tools want confirmed.
func withoutTLS(urls []string) (plain []*url.URL) {
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil && u.Scheme == "http" {
			plain = append(plain, u)
		}
	}
	return plain
}

// pipConf lets pip install outside a virtual environment. The image is
// read-only, so pip then falls back on the home folder, and breaks nothing.
func (n Needs) pipConf() []byte {
	text := fmt.Appendf(nil, "[global]\ncert = %s\nbreak-system-packages = true\ndisable-pip-version-check = true\n", rootsFile)
	if n.pipBroken {
		return append(text, "no-index = true\n"...)
	}
	var hosts []string
	for _, u := range withoutTLS(append([]string{n.pip.Index}, n.pip.Extra...)) {
		hosts = append(hosts, u.Host)
	}
	for _, setting := range [][2]string{
		{"index-url", n.pip.Index}, {"extra-index-url", strings.Join(n.pip.Extra, " ")}, {"trusted-host", strings.Join(hosts, " ")},
	} {
		if setting[1] != "" {
			text = fmt.Appendf(text, "%s = %s\n", setting[0], setting[1])
		}
	}
	return text
}
