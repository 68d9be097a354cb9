// Package project finds the folder that a sandbox shares, and reads from it on
// the host's behalf. Start with [Find]. All that a project holds is hostile
// input, so the host reads its files with [ReadFile] alone.
package project

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/privacy"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

// ConfigFile is the project's own configuration, which also marks its root.
const ConfigFile = ".fend.toml"

// ErrNone means that a folder belongs to no project.
var ErrNone = errors.New("not in a project")

// Search says where to look for a project. Its paths are absolute.
type Search struct {
	// Dir is the caller's current folder.
	Dir string
	// Home, FendHome and Cache must stay out of every sandbox. They need not exist.
	Home, FendHome, Cache string
	// Here takes Dir itself as the root.
	Here bool
	// Known, which may be nil, reports whether fend already has state for a root.
	Known func(root string) bool
}

// Project is a shared folder, and the caller's place in it.
type Project struct {
	// Root has no symlinks in it, and is spelled as the file system spells it.
	Root string
	// Subdir is the current folder relative to Root: "." for Root itself.
	Subdir string
}

// Find returns the project that s.Dir belongs to. Its root is the nearest folder
// upward with a .fend.toml, else the git top level, else a known project, else
// the workspace root or nearest manifest, else s.Dir if that is empty. Outside
// any project the error wraps [ErrNone]; a refusal of s.Here does not.
func Find(s Search) (Project, error) {
	// Check access first, or a folder that macOS protects would seem to be missing, or to hold no project.
	if runtime.GOOS == "darwin" {
		if err := privacy.CheckFolder(context.Background(), s.Dir); err != nil {
			return Project{}, err
		}
	}
	dir, err := Canonical(s.Dir)
	if err != nil {
		return Project{}, hint.Wrap(fmt.Errorf("find the current folder: %w", err), "cd into a folder that exists and that you may read")
	}
	limits := newOffLimits(s)
	if why, remedy := limits.refuse(dir); why != "" {
		if s.Here {
			return Project{}, hint.Wrap(fmt.Errorf("%s cannot be a project: %s", safetext.Path(dir), why), "%s", remedy)
		}
		return Project{}, hint.Wrap(fmt.Errorf("%s is %w: %s", safetext.Path(dir), ErrNone, why), "%s", remedy)
	}
	root := dir
	if !s.Here {
		if root = chooseRoot(candidates(dir, limits), s.Known); root == "" {
			err := fmt.Errorf("%s is %w: it has no %s, git repository or manifest such as package.json", safetext.Path(dir), ErrNone, ConfigFile)
			return Project{}, hint.Wrap(err, "cd into a project, or pass --here to share this folder and all that it holds")
		}
	}
	subdir, err := filepath.Rel(root, dir)
	return Project{Root: root, Subdir: subdir}, err
}

// Canonical returns the path of the folder dir as a [Project.Root] has it.
func Canonical(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("%q is not an absolute path", dir)
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", safetext.Path(dir))
	}
	return storedSpelling(dir), nil
}

// folder is a candidate for the root.
type folder struct {
	path string
	// shared is true where anyone may add files, as in /tmp.
	shared bool
}

func folderAt(path string) folder {
	info, err := os.Stat(path)
	return folder{path, err == nil && info.Mode()&os.ModeSticky != 0 && info.Mode()&0o022 != 0}
}

// candidates returns dir and the folders above it that may be a root, nearest
// first. One stray file in /tmp must not claim all the folders there.
func candidates(dir string, limits offLimits) []folder {
	folders := []folder{folderAt(dir)}
	for _, path := range upward(dir)[1:] {
		f := folderAt(path)
		if _, holds := limits.holds(path); holds || f.shared {
			break
		}
		folders = append(folders, f)
	}
	return folders
}

// has reports whether f holds one of names. In a shared folder, only the user's own files count.
func (f folder) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		info, err := os.Lstat(filepath.Join(f.path, name))
		if err != nil {
			return false
		}
		stat, ok := info.Sys().(*syscall.Stat_t)
		return !f.shared || (ok && int(stat.Uid) == os.Geteuid())
	})
}

// hasConfig takes the name in any letter case, as a Mac does, so that the
// mistake is reported and not passed over. No sandbox can create such a file.
func (f folder) hasConfig() bool {
	return f.has(ConfigFile) || slices.ContainsFunc(textfile.FindMisnamed(f.path, ConfigFile), func(m textfile.Misnamed) bool {
		name := filepath.Base(m.Path)
		return strings.EqualFold(name, ConfigFile) && f.has(name)
	})
}

// empty disregards the file that the Finder leaves in any folder that it shows.
func (f folder) empty() bool {
	dir, err := os.Open(f.path)
	if err != nil {
		return false
	}
	defer dir.Close()
	names, err := dir.Readdirnames(2)
	return errors.Is(err, io.EOF) || slices.Equal(names, []string{".DS_Store"})
}

// IsEmpty reports whether dir holds nothing that a user would see.
func IsEmpty(dir string) bool { return folder{path: dir}.empty() }

func chooseRoot(folders []folder, known func(string) bool) string {
	for _, isRoot := range []func(folder) bool{
		folder.hasConfig,
		func(f folder) bool { return f.has(".git") },
		func(f folder) bool { return known != nil && known(f.path) },
	} {
		if i := slices.IndexFunc(folders, isRoot); i >= 0 {
			return folders[i].path
		}
	}
	if root := manifestRoot(folders); root != "" {
		return root
	}
	if here := folders[0]; !here.shared && here.empty() {
		return here.path
	}
	return ""
}

// upward returns path and each folder above it, ending with "/".
func upward(path string) []string {
	paths := []string{path}
	for parent := filepath.Dir(path); parent != path; parent = filepath.Dir(path) {
		path = parent
		paths = append(paths, path)
	}
	return paths
}

// IsGone reports whether a project's folder no longer exists.
func IsGone(root string) bool {
	_, err := os.Stat(root)
	return root != "" && errors.Is(err, fs.ErrNotExist)
}
