package guest

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Places says where commands see the host's folders: each at the host's own
// path, or else at [Workspace] and [GitDir].
type Places struct {
	Project string
	// Git is empty unless the project is a linked worktree.
	Git string
}

// InProject returns the guest's absolute path file relative to the project's root. It
// accepts both of the root's names: p.Project and [Workspace].
func (p Places) InProject(file string) (rel string, ok bool) {
	if rel, ok = Below(p.Project, file); ok {
		return rel, true
	}
	return Below(Workspace, file)
}

// Below returns the absolute path file relative to dir, if it is dir or lies in it.
func Below(dir, file string) (rel string, ok bool) {
	rel, ok = strings.CutPrefix(path.Clean(file)+"/", dir+"/")
	if !ok || dir == "" {
		return "", false
	}
	return path.Clean(rel), true
}

// TempDirs are the two names of the temporary folder.
var TempDirs = []string{"/tmp", "/var/tmp"}

// TempEntry returns the top-level entry of the temporary folder that contains file: /tmp/a for /tmp/a/b.
func TempEntry(file string) (entry string, ok bool) {
	for _, dir := range TempDirs {
		if rel, ok := Below(dir, file); ok && rel != "." {
			name, _, _ := strings.Cut(rel, "/")
			return dir + "/" + name, true
		}
	}
	return "", false
}

// reserved are the guest's own folders. No folder of the host is mounted in, at or above one.
var reserved = []string{
	"/bin", "/data", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/proc", "/run", "/sbin", "/sys", "/usr",
	"/var/lock", "/var/run", Home, Workspace,
}

// MayKeepPath reports whether a folder of the host may have the same path in the
// guest. The agent also checks that the image has nothing there.
func MayKeepPath(dir string) bool {
	overlaps := func(own string) bool {
		_, inside := Below(own, dir)
		_, holds := Below(dir, own)
		return inside || holds
	}
	return path.IsAbs(dir) && dir == path.Clean(dir) && dir != "/" && utf8.ValidString(dir) && !strings.ContainsFunc(dir, unicode.IsControl) &&
		!slices.Contains(TempDirs, dir) && !slices.ContainsFunc(reserved, overlaps)
}
