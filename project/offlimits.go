package project

import (
	"os"
	"path/filepath"
	"slices"
)

// offLimits knows the folders that must stay out of every sandbox. It compares
// files, not names, since a file system may fold letter case.
type offLimits []privateFolder

type privateFolder struct {
	name   string
	remedy string
	path   string
	// sealed is true if no folder inside this one may be a root either.
	sealed bool
	// ancestors are the folder itself and every folder on the way to it.
	ancestors []os.FileInfo
}

const enterProject = "cd into a project, or make a folder for a new one"

func newOffLimits(s Search) offLimits {
	limits := offLimits{
		{name: "the whole file system", remedy: enterProject, path: "/"},
		{name: "your home folder", remedy: enterProject, path: s.Home},
		{name: "FEND_HOME", remedy: "cd into a project, or set FEND_HOME to a folder outside this one", path: s.FendHome, sealed: true},
		{name: "fend's cache", remedy: "cd into a project, or set FEND_CACHE to a folder outside this one", path: s.Cache, sealed: true},
	}
	limits = slices.DeleteFunc(limits, func(p privateFolder) bool { return p.path == "" })
	for i := range limits {
		limits[i].ancestors = ancestors(limits[i].path)
	}
	return limits
}

// ancestors returns path and the folders above it. It includes the folders that contain a symlink on
// the way, because a sandbox that shared one could point the link elsewhere.
func ancestors(path string) []os.FileInfo {
	var infos []os.FileInfo
	seen := map[string]bool{}
	for pending := routesTo(filepath.Clean(path)); len(pending) > 0; pending = pending[1:] {
		for _, dir := range upward(pending[0]) {
			if seen[dir] {
				break
			}
			seen[dir] = true
			info, err := os.Lstat(dir)
			if err != nil {
				continue
			}
			if info.Mode()&os.ModeSymlink == 0 {
				infos = append(infos, info)
			} else if target, ok := linkTarget(dir); ok && len(seen) < maxAncestors {
				pending = append(pending, target)
			}
		}
	}
	return infos
}

// maxAncestors ends the walk along symlinks that lead in a circle.
const maxAncestors = 1000

func linkTarget(link string) (string, bool) {
	target, err := os.Readlink(link)
	if err != nil || filepath.IsAbs(target) {
		return filepath.Clean(target), err == nil
	}
	parent, err := filepath.EvalSymlinks(filepath.Dir(link))
	return filepath.Join(parent, target), err == nil
}

// holds returns the private folder that dir is, or lies above.
func (limits offLimits) holds(dir string) (privateFolder, bool) {
	info, err := os.Stat(dir)
	for _, p := range limits {
		if err != nil || slices.ContainsFunc(p.ancestors, func(h os.FileInfo) bool { return os.SameFile(h, info) }) {
			return p, true
		}
	}
	return privateFolder{}, false
}

// refuse returns why dir can be neither a root nor inside one, or "".
func (limits offLimits) refuse(dir string) (why, remedy string) {
	if p, ok := limits.holds(dir); ok {
		return "sharing it would expose " + p.name, p.remedy
	}
	for _, p := range limits {
		if p.sealed && Contains(p.path, dir) {
			return "it lies inside " + p.name, enterProject
		}
	}
	return "", ""
}

// Contains reports whether path, once its symlinks are resolved, is the folder
// root or lies inside it.
func Contains(root, path string) bool {
	rootInfo, err := os.Stat(root)
	if err != nil {
		return false
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return false
	}
	return slices.ContainsFunc(upward(path), func(dir string) bool {
		info, err := os.Stat(dir)
		return err == nil && os.SameFile(info, rootInfo)
	})
}

// Controls reports whether a sandbox that shares root can choose what path holds:
// whether path, or a symlink on the way to it, lies inside root.
func Controls(root, path string) bool {
	rootInfo, err := os.Stat(root)
	return err == nil && slices.ContainsFunc(ancestors(path), func(h os.FileInfo) bool { return os.SameFile(h, rootInfo) })
}
