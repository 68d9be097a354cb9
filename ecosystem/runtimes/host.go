package runtimes

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"deps.dev/util/semver"

	"github.com/fend-dev/fend/vmm/cache/fstree"
)

// A platform is what Node's builds for one architecture of the guest look like.
type platform struct {
	name    string
	machine elf.Machine
	loader  string
}

var platforms = map[string]platform{
	"amd64": {"linux-x64", elf.EM_X86_64, "/lib64/ld-linux-x86-64.so.2"},
	"arm64": {"linux-arm64", elf.EM_AARCH64, "/lib/ld-linux-aarch64.so.1"},
}

// What the guest image offers a program: the libraries of glibc and GCC, and
// the newest symbol versions in them. A Node that needs more is a
// distribution's own build, which only runs there.
var (
	guestLibraries = []string{
		"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1",
		"libstdc++.so.6", "libgcc_s.so.1", "libatomic.so.1",
	}
	guestSymbols = map[string]string{"GLIBC": "2.41", "GLIBCXX": "3.4.33", "CXXABI": "1.3.15", "GCC": "14.0.0"}
)

var headerDefine = regexp.MustCompile(`(?m)^#define NODE_(\w+) "?(\w*)"?`)

// A hostNode is an installation of Node on the host. It is never run.
type hostNode struct {
	release
	binary string
	// prefix holds bin, include and lib.
	prefix string
}

// findHostNode returns nil unless program leads to a release of Node with its headers.
func findHostNode(program string) *hostNode {
	if program == "" {
		return nil
	}
	binary, err := filepath.EvalSymlinks(program)
	// A version manager's shim is some other program.
	if err != nil || !strings.HasPrefix(filepath.Base(binary), "node") {
		return nil
	}
	prefix := filepath.Dir(filepath.Dir(binary))
	header, err := os.ReadFile(filepath.Join(prefix, headersDir, "node_version.h"))
	if err != nil {
		return nil
	}
	defined := map[string]string{}
	for _, m := range headerDefine.FindAllStringSubmatch(string(header), -1) {
		defined[m[1]] = m[2]
	}
	version := defined["MAJOR_VERSION"] + "." + defined["MINOR_VERSION"] + "." + defined["PATCH_VERSION"]
	if !listedVersion.MatchString("v"+version) || defined["VERSION_IS_RELEASE"] == "0" {
		return nil
	}
	r := release{version: version, lts: strings.ToLower(defined["VERSION_LTS_CODENAME"]), aliases: []string{aliasDefault}}
	return &hostNode{r, binary, prefix}
}

// runsIn reports whether this Node, with an npm, would work in the guest.
func (h *hostNode) runsIn(arch string) bool {
	// Distributions that unbundle npm leave no node_modules in it.
	for _, name := range []string{"bin/npm-cli.js", "node_modules/node-gyp/package.json"} {
		if _, err := os.Stat(filepath.Join(h.prefix, npmDir, name)); err != nil {
			return false
		}
	}
	program, err := elf.Open(h.binary)
	if err != nil {
		return false
	}
	defer program.Close()
	want := platforms[arch]
	if program.Machine != want.machine || loaderOf(program) != want.loader {
		return false
	}
	libraries, err := program.ImportedLibraries()
	if err != nil || slices.ContainsFunc(libraries, func(name string) bool {
		return name != path.Base(want.loader) && !slices.Contains(guestLibraries, name)
	}) {
		return false
	}
	symbols, err := program.ImportedSymbols()
	return err == nil && !slices.ContainsFunc(symbols, func(s elf.ImportedSymbol) bool { return tooNew(s.Version) })
}

func loaderOf(program *elf.File) string {
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(segment.Open())
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

func tooNew(symbolVersion string) bool {
	family, version, _ := strings.Cut(symbolVersion, "_")
	newest, known := guestSymbols[family]
	v, err := semver.NPM.Parse(version)
	return known && err == nil && semver.NPM.Compare(v.String(), newest) > 0
}

// copyTo copies Node's own files. It follows no symlink inside them.
func (h *hostNode) copyTo(ctx context.Context, tree *fstree.Tree) error {
	if err := copyFile(tree, nodeProgram, h.binary); err != nil {
		return err
	}
	for _, dir := range ownDirs {
		source, err := filepath.EvalSymlinks(filepath.Join(h.prefix, dir))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = copyDir(ctx, tree, dir, source)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyDir(ctx context.Context, tree *fstree.Tree, dir, source string) error {
	return fs.WalkDir(os.DirFS(source), ".", func(relative string, entry fs.DirEntry, err error) error {
		name, from := path.Join(dir, relative), filepath.Join(source, relative)
		if err = cmp.Or(err, ctx.Err()); err != nil || !belongsInOverlay(name) {
			return err
		}
		switch entry.Type() {
		case fs.ModeSymlink:
			target, err := os.Readlink(from)
			if err != nil {
				return err
			}
			return tree.Symlink(target, name)
		case 0:
			return copyFile(tree, name, from)
		}
		return nil
	})
}

func copyFile(tree *fstree.Tree, name, from string) error {
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return tree.Copy(name, info.Mode(), info.Size(), f)
}
