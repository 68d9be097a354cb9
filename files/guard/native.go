package guard

import (
	"os"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/project"
)

// maxPackages bounds the listing of node_modules, which follows every failed command.
const maxPackages = 10_000

// platformPackage matches the name of a package that holds one system's build,
// such as @esbuild/darwin-arm64 or lightningcss-linux-x64-gnu.
var platformPackage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*[-/])(darwin|win32|windows|linux)(?:musl)?-(arm64|x64|64|ia32|universal)(?:-|$)`)
})

var systemNames = map[string]string{"darwin": "macOS", "win32": "Windows", "windows": "Windows", "linux": "Linux"}

// guestArch is the sandbox's processor, which is the host's, as npm names it.
func guestArch() string { return strings.Replace(runtime.GOARCH, "amd64", "x64", 1) }

// foreignPackages explains a failure that an install on another system may have caused.
func (g *Guard) foreignPackages() facts.Fact {
	root, err := os.OpenRoot(g.cmd.Root)
	if err != nil {
		return nil
	}
	defer root.Close()
	for dir := g.cmd.Subdir; ; dir = path.Dir(dir) {
		packages := path.Join(dir, protect.Packages)
		names := packageNames(root, packages)
		// The host's copy has the project's own optional packages at its top, whatever their system.
		manifest, _ := project.ReadManifest(g.cmd.Root, path.Join(dir, project.ManifestFile))
		names = slices.DeleteFunc(names, func(name string) bool { return manifest.At("optionalDependencies", name) != nil })
		name, system := foreignPackage(names)
		if name == "" {
			name, system = macAddon(root, packages, names), "macOS"
		}
		if name != "" && !slices.Contains(g.Private, packages) {
			return facts.ForeignPackages{Dir: packages, System: system, Example: name, Arch: guestArch(), Manager: g.manager()}
		}
		if dir == "." {
			return nil
		}
	}
}

// packageNames lists what is installed at the top of dir, and in a package manager's store there.
func packageNames(root *os.Root, dir string) (names []string) {
	top, _ := readFolder(root, dir, maxPackages)
	for _, entry := range top {
		name := entry.Name()
		isStore := slices.ContainsFunc(programs.All, func(p programs.Program) bool { return p.ListStore && p.Store == name })
		if !isStore && !strings.HasPrefix(name, "@") {
			names = append(names, name)
			continue
		}
		inner, _ := readFolder(root, path.Join(dir, name), maxPackages-len(names))
		for _, entry := range inner {
			if !isStore {
				names = append(names, name+"/"+entry.Name())
			} else if at := strings.Index(entry.Name()[1:], "@"); at >= 0 { // @scope+name@version
				names = append(names, strings.Replace(entry.Name()[:at+1], "+", "/", 1))
			}
		}
	}
	return names
}

// foreignPackage returns a build for another system that has none for the sandbox beside it.
func foreignPackage(names []string) (name, system string) {
	type build struct{ family, name, system string }
	var foreign []build
	fits := map[string]bool{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		switch m := platformPackage().FindStringSubmatch(name); {
		case m == nil:
		case m[2] == "linux" && (m[3] == guestArch() || "x"+m[3] == guestArch()):
			fits[m[1]] = true
		default:
			foreign = append(foreign, build{m[1], name, systemNames[m[2]] + " on " + m[3]})
		}
	}
	for _, b := range foreign {
		if !fits[b.family] {
			return b.name, b.system
		}
	}
	return "", ""
}

// macAddon returns an addon that was compiled on a Mac, as node-gyp does during an install.
func macAddon(root *os.Root, dir string, names []string) string {
	const maxBuilt, machO = 100, "\xcf\xfa\xed\xfe"
	for _, name := range names {
		built, _ := readFolder(root, path.Join(dir, name, "build/Release"), maxBuilt)
		i := slices.IndexFunc(built, func(entry os.DirEntry) bool { return path.Ext(entry.Name()) == ".node" && entry.Type().IsRegular() })
		if i < 0 {
			continue
		}
		addon := path.Join(name, "build/Release", built[i].Name())
		file, err := root.OpenFile(path.Join(dir, addon), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		magic := make([]byte, len(machO))
		_, _ = file.ReadAt(magic, 0) // a failed read matches nothing
		if file.Close(); string(magic) == machO {
			return addon
		}
	}
	return ""
}
