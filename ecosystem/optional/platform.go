// Package optional finds the optional packages that an install in the sandbox
// has left out, and that one on the host would have: @esbuild/darwin-arm64, say.
//
// [Search.Wants] looks through node_modules, a [Registry] tells about each
// release and has its tarball, and [Plan] says what belongs where. All that is
// read from the project is hostile input.
package optional

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// A Platform is a system as npm names it. Libc is empty except on Linux.
type Platform struct{ OS, CPU, Libc string }

func (p Platform) String() string { return strings.TrimSuffix(p.OS+"/"+p.CPU+"/"+p.Libc, "/") }

// Sandbox returns the platform of every sandbox on this machine.
func Sandbox() Platform {
	return Platform{OS: "linux", CPU: strings.Replace(runtime.GOARCH, "amd64", "x64", 1), Libc: "glibc"}
}

// Host returns the platform of this machine.
var Host = sync.OnceValue(func() Platform {
	p := Sandbox()
	if runtime.GOOS != p.OS {
		return Platform{OS: runtime.GOOS, CPU: p.CPU}
	}
	// npm tells them apart in the same way.
	if ldd, _ := os.ReadFile("/usr/bin/ldd"); bytes.Contains(ldd, []byte("musl")) {
		p.Libc = "musl"
	}
	return p
})

// fits reports whether npm would install a package with these limits on p.
func (p Platform) fits(limits lockfile.Platforms) bool {
	return listAllows(limits.OS, p.OS) && listAllows(limits.CPU, p.CPU) && (len(limits.Libc) == 0 || p.Libc != "" && listAllows(limits.Libc, p.Libc))
}

func listAllows(list []string, value string) bool {
	if len(list) == 1 && list[0] == "any" {
		return true
	}
	namesOne := slices.ContainsFunc(list, func(item string) bool { return !strings.HasPrefix(item, "!") })
	return !slices.Contains(list, "!"+value) && (!namesOne || slices.Contains(list, value))
}

// Sides are the two platforms that a project is used on.
type Sides struct{ Host, Sandbox Platform }

// hostOnly reports whether the package of that name is for the host, and not for the sandbox.
func (s Sides) hostOnly(name string, limits lockfile.Platforms) bool {
	// Short metadata and most lockfiles leave libc out.
	if len(limits.Libc) == 0 && slices.Equal(limits.OS, []string{"linux"}) {
		limits.Libc = platformsInName(name).Libc
	}
	return s.Host.fits(limits) && !s.Sandbox.fits(limits)
}

// The words with which packages name their platform, and what npm calls each.
var (
	osWords = map[string]string{
		"darwin": "darwin", "macos": "darwin", "osx": "darwin", "linux": "linux", "linuxmusl": "linux", "win32": "win32", "windows": "win32",
		"android": "android", "freebsd": "freebsd", "netbsd": "netbsd", "openbsd": "openbsd", "sunos": "sunos", "aix": "aix", "openharmony": "openharmony",
	}
	cpuWords = map[string]string{
		"arm64": "arm64", "aarch64": "arm64", "x64": "x64", "amd64": "x64", "arm": "arm", "ia32": "ia32", "ppc64": "ppc64",
		"s390x": "s390x", "riscv64": "riscv64", "loong64": "loong64", "mips64el": "mips64el", "wasm32": "wasm32",
	}
	libcWords = map[string]string{"gnu": "glibc", "glibc": "glibc", "musl": "musl", "linuxmusl": "musl"}
)

// platformsInName guesses a package's platforms from its name. yarn 1 does not record them,
// and without the guess esbuild alone would cost a request for each of its two dozen builds.
func platformsInName(name string) (limits lockfile.Platforms) {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("@/-_.", r) }) {
		if value := osWords[word]; value != "" {
			limits.OS = append(limits.OS, value)
		}
		if value := cpuWords[word]; value != "" {
			limits.CPU = append(limits.CPU, value)
		}
		if value := libcWords[word]; value != "" && len(limits.OS) > 0 {
			limits.Libc = append(limits.Libc, value)
		}
	}
	return limits
}
