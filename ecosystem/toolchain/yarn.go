package toolchain

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/optional"
	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/project"
)

// Under Plug'n'Play there is no node_modules: .pnp.cjs leads to the archives in yarn's
// cache. The editor on the host must find those, so that cache stays in the project.

// usesPnP reports whether a yarn later than 1 would use Plug'n'Play, which is its default.
func (n Needs) usesPnP(f *files) bool {
	if !slices.ContainsFunc(n.Tools, func(t Tool) bool { return t.Name == runtimes.Yarn }) {
		return false
	}
	for _, pair := range n.user.Env {
		if linker, ok := strings.CutPrefix(pair, "YARN_NODE_LINKER="); ok {
			return linker == "pnp"
		}
	}
	var linker string
	for _, dir := range f.folders {
		text, _ := project.ReadFile(f.root, path.Join(dir.path, ".yarnrc.yml"), maxVersionFile) // yarn tells of a fault
		linker = cmp.Or(linker, linkerIn(text))
	}
	return cmp.Or(linker, linkerIn(n.user.Files[settings.YarnFile]), "pnp") == "pnp"
}

func linkerIn(text []byte) string {
	values, _ := settings.YAML.Parse(string(text))
	linker, _ := values["nodeLinker"].(string)
	return linker
}

// pnpSettings have yarn fetch the optional packages of the host's platform too.
func (n Needs) pnpSettings() []byte {
	if !n.pnp || n.Host == optional.Sandbox() {
		return nil
	}
	return fmt.Appendf(nil, "supportedArchitectures:\n  os: [current, %q]\n  cpu: [current, %q]\n  libc: [current, %q]\n", n.Host.OS, n.Host.CPU, cmp.Or(n.Host.Libc, "current"))
}
