//go:build linux

// Package callers finds the npm package that made a process open a connection. A command can
// forge all the evidence, so the name is only a hint for the user. Start at
// [Finder.Package]. preload.js runs inside Node, and leaves the notes that it reads.
package callers

import (
	"fmt"
	"net/netip"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/programs"
)

// own is what preload.js notes for a connection that the project's own code opened.
const own = "."

// A Process is a process of a command.
type Process struct {
	// PID is the agent's number for it, and InnerPID the command's.
	PID, InnerPID int
}

// A Finder names the packages of one project.
type Finder struct {
	Places guest.Places
	// ReadLink reads a symlink in the project, by its path from the root.
	ReadLink func(rel string) (string, error)
}

// Package returns the package behind a connection to remote, or "". ancestry is the process
// that holds the socket, followed by its ancestors within the command.
func (f Finder) Package(ancestry []Process, remote netip.AddrPort) string {
	// A package manager sets npm_package_name for each script. That names the project itself
	// under `npm test`, and a dependency if the script runs in that dependency's folder.
	var script string
	for _, p := range ancestry {
		name, version := p.scriptOwner()
		if name != "" && name == packageAt(p.link("cwd")+"/") {
			return name + version
		}
		if script == "" && name != "" {
			script = name + version
		}
	}
	if name := f.dependency(ancestry, remote); name != "" && name != own {
		return name
	}
	return script
}

// dependency returns the first package found in ancestry, by a process's notes or its program.
func (f Finder) dependency(ancestry []Process, remote netip.AddrPort) string {
	event := fmt.Sprintf("to-%s-%d", remote.Addr(), remote.Port())
	for _, p := range ancestry {
		if name := p.note(event); name != "" {
			return name
		}
		if name := f.program(p); name != "" {
			return name
		}
		if name := p.note("started"); name != "" {
			return name
		}
		event = "waiting"
	}
	return ""
}

func (p Process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p.PID, name) }

// link and words return nothing on an error, since a process may end at any moment.
func (p Process) link(name string) string {
	target, _ := os.Readlink(p.path(name))
	return target
}

func (p Process) words(name string) []string {
	content, _ := os.ReadFile(p.path(name))
	return strings.Split(string(content), "\x00")
}

// note returns what preload.js has noted of the process.
func (p Process) note(event string) string {
	return p.link(fmt.Sprintf("root%s/%d-%s", guest.CallersDir, p.InnerPID, event))
}

// scriptOwner returns the package whose script the process runs: its name, and "@VERSION" if it has one.
func (p Process) scriptOwner() (name, version string) {
	for _, pair := range p.words("environ") {
		if value, ok := strings.CutPrefix(pair, "npm_package_name="); ok {
			name = value
		} else if value, ok := strings.CutPrefix(pair, "npm_package_version="); ok && value != "" {
			version = "@" + value
		}
	}
	return name, version
}

// program returns the package that holds the process's program, or the script that it runs.
func (f Finder) program(p Process) string {
	program := p.link("exe")
	script := scriptOf(path.Base(program), p.words("cmdline"))
	if script == "" {
		return packageAt(program)
	}
	if !path.IsAbs(script) {
		script = path.Join(p.link("cwd"), script)
	}
	if path.Base(path.Dir(script)) == ".bin" {
		script = path.Join(path.Dir(script), f.readLink(p, path.Clean(script)))
	}
	return packageAt(script)
}

// readLink reads the symlink file as p sees it. It follows no symlink on the way, since one
// could lead into the project's mount, which the agent must not use.
func (f Finder) readLink(p Process, file string) string {
	if rel, ok := f.Places.InProject(file); ok {
		target, _ := f.ReadLink(rel)
		return target
	}
	root, err := unix.Open(p.path("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(root)
	link, err := unix.Openat2(root, file, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return ""
	}
	defer unix.Close(link)
	var target [unix.PathMax]byte
	n, _ := unix.Readlinkat(link, "", target[:])
	return string(target[:max(n, 0)])
}

var (
	// inlineOptions are followed by code, and preloadOptions by a file that is not the main one.
	inlineOptions  = []string{"-c", "-ec", "-e", "-p", "--eval", "--print"}
	preloadOptions = []string{"-r", "--require", "--import", "--loader", "--experimental-loader", "--preload"}
)

// scriptOf returns the file that an interpreter was told to run, if program is one.
func scriptOf(program string, argv []string) string {
	if p := programs.Of(program); (!p.NodeFlags || p.Name != program) && program != "dash" && program != "bash" {
		return ""
	}
	for i := 1; i < len(argv) && !slices.Contains(inlineOptions, argv[i]); i++ {
		if slices.Contains(preloadOptions, argv[i]) {
			i++
		} else if !strings.HasPrefix(argv[i], "-") {
			return argv[i]
		}
	}
	return ""
}

// inPackage matches the package after the last node_modules of a path. That works for npm's
// folders, pnpm's store, yarn's archives and the caches of npx and dlx.
var inPackage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`.*/node_modules/((?:@[^/]+/)?[^./][^/]*)/`)
})

// packageAt returns the dependency that holds file, or "". The sandbox's own package
// managers do not count.
func packageAt(file string) string {
	found := inPackage().FindStringSubmatch(file)
	if found == nil || strings.HasPrefix(file, guest.RuntimeDir+"/") {
		return ""
	}
	return found[1]
}
