package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is as many as any system follows in one path.
const maxLinks = 40

// A Route is what, inside a project, decides where a path leads on the host.
// Its paths are relative to the root.
type Route struct {
	// Turns are the symlinks on the way, and the folders that the path enters and then leaves by "..".
	// Replacing any of them with a symlink would change where the path leads.
	Turns []string
	// End is where the path leads, whether or not anything is there. It is empty
	// outside the project, and "." for its root.
	End string
}

// Trace follows path, which is absolute or relative to root, as the host would.
// It looks at names and links alone, and opens nothing.
func Trace(root, path string) Route {
	var route Route
	rootInfo, err := os.Stat(root)
	if err != nil {
		return route
	}
	at, links := root, 0
	if filepath.IsAbs(path) {
		at = "/"
	}
	// entered counts the folders at the end of at that the current text has named.
	entered := 0
	for pending := strings.Split(path, "/"); len(pending) > 0; {
		name := pending[0]
		pending = pending[1:]
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			if rel := below(root, at); entered > 0 && rel != "" && rel != "." {
				route.Turns = append(route.Turns, rel)
			}
			at, entered = filepath.Dir(at), max(entered-1, 0)
			continue
		}
		next := filepath.Join(at, name)
		info, err := os.Lstat(next)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			if at, entered = next, entered+1; err == nil && os.SameFile(info, rootInfo) {
				at = root // in whichever letter case it was spelled
			}
			continue
		}
		if rel := below(root, next); rel != "" && !slices.Contains(route.Turns, rel) {
			route.Turns = append(route.Turns, rel)
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return route
		}
		if entered = 0; filepath.IsAbs(target) {
			at = "/"
		}
		pending = append(strings.Split(target, "/"), pending...)
	}
	route.End = below(root, at)
	return route
}

// below returns the clean path relative to root, or "" if it lies elsewhere.
func below(root, path string) string {
	if path == root {
		return "."
	}
	if rel, ok := strings.CutPrefix(path, root+"/"); ok {
		return rel
	}
	return ""
}

// Relative returns the absolute path relative to root, if it lies there. It
// follows the symlinks that lead to the project, and none inside it.
func Relative(root, path string) (string, bool) {
	path = filepath.Clean(path)
	if rel := below(root, path); rel != "" {
		return rel, true
	}
	for _, dir := range slices.Backward(upward(path)) {
		if end := Trace(root, dir).End; end != "" {
			return filepath.Join(end, strings.TrimPrefix(path, dir)), true
		}
	}
	return "", false
}
