package age

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/packument"
	"github.com/fend-dev/fend/project"
)

// These bound the search for the lockfiles of other folders, as `npm --prefix web` uses.
const (
	maxDepth         = 4
	maxFolders       = 2000
	maxLockfileBytes = 2 * lockfile.MaxSize
)

// A Project tells which releases a project had chosen before a command began.
// It reads nothing until the command asks for a package, and parses no lockfile until a
// recent release is seen, or a tarball comes without metadata. A nil Project has chosen none.
type Project struct {
	// Root is the project's folder, and Subdir the command's, relative to it.
	Root, Subdir string
	// Start is when the command began. A lockfile that has changed since then exempts
	// nothing, or the command could add a young release to it and then install that.
	Start time.Time
	// Fixes, unless nil, returns the releases that a running `fend audit --fix` has chosen.
	Fixes func() []lockfile.Package

	readOnce, parsed sync.Once
	// lockfiles maps their paths to their contents.
	lockfiles map[string][]byte
	bytesRead int
	// wanted has the dependencies of the nearest package.json.
	wanted packument.Wanted
	locked map[lockfile.Package]bool
}

// readInitialFiles reads the files of the command's folder and of those above it, before
// the package manager rewrites them.
func (p *Project) readInitialFiles() {
	if p == nil {
		return
	}
	p.readOnce.Do(func() {
		p.lockfiles = map[string][]byte{}
		for dir := path.Clean(p.Subdir); ; dir = path.Dir(dir) {
			p.readLockfiles(dir)
			if p.wanted == nil {
				p.wanted = p.readDependencies(dir)
			}
			if dir == path.Dir(dir) {
				return
			}
		}
	})
}

func (p *Project) readDependencies(dir string) packument.Wanted {
	manifest, err := project.ReadManifest(p.Root, path.Join(dir, project.ManifestFile))
	if err != nil {
		return nil
	}
	wanted := packument.Wanted{}
	for _, kind := range []string{"dependencies", "devDependencies", "optionalDependencies"} {
		specs, _ := manifest.At(kind).(map[string]any)
		for name, spec := range specs {
			if text, ok := spec.(string); ok {
				wanted.Add(name, text)
			}
		}
	}
	return wanted
}

// readLockfiles keeps those of dir, and returns the folders in it that may have more.
func (p *Project) readLockfiles(dir string) (folders []string) {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return nil
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		name, rel := entry.Name(), path.Join(dir, entry.Name())
		if entry.IsDir() && name != "node_modules" && !strings.HasPrefix(name, ".") {
			folders = append(folders, rel)
		}
		if !lockfile.IsName(name) || p.lockfiles[rel] != nil || p.bytesRead > maxLockfileBytes {
			continue
		}
		data, err := project.ReadFile(p.Root, rel, lockfile.MaxSize)
		p.bytesRead += len(data)
		if err == nil && !changedSince(filepath.Join(p.Root, rel), p.Start) {
			p.lockfiles[rel] = data
		}
	}
	return folders
}

// changedSince uses the inode's change time, which no program can set back. For
// a symlink it looks at both the link and its target.
func changedSince(file string, start time.Time) bool {
	for _, stat := range []func(string, *unix.Stat_t) error{unix.Lstat, unix.Stat} {
		var info unix.Stat_t
		if stat(file, &info) != nil || time.Unix(info.Ctim.Unix()).After(start) {
			return true
		}
	}
	return false
}

func (p *Project) isLocked(release lockfile.Package) bool {
	if p == nil {
		return false
	}
	p.readInitialFiles()
	p.parsed.Do(p.parse)
	return p.locked[release]
}

// locksURL reports whether a lockfile has a URL with this path. A dependency on a URL is not
// among a lockfile's releases.
func (p *Project) locksURL(urlPath string) bool {
	if p == nil {
		return false
	}
	p.readInitialFiles()
	p.parsed.Do(p.parse)
	for _, data := range p.lockfiles {
		if bytes.Contains(data, []byte(urlPath)) {
			return true
		}
	}
	return false
}

func (p *Project) parse() {
	folders := []string{"."}
	for i := 0; i < len(folders) && i < maxFolders; i++ {
		if below := p.readLockfiles(folders[i]); strings.Count(folders[i], "/")+1 < maxDepth && len(folders) < maxFolders {
			folders = append(folders, below...)
		}
	}
	p.locked = map[lockfile.Package]bool{}
	for rel, data := range p.lockfiles {
		// A lockfile that does not parse exempts nothing.
		file, err := lockfile.ParseFresh(rel, data)
		if err != nil {
			delete(p.lockfiles, rel)
		}
		for _, release := range file.Packages {
			p.locked[release] = true
		}
	}
	if p.Fixes != nil {
		for _, release := range p.Fixes() {
			p.locked[release] = true
		}
	}
}

// dependencies returns what the nearest package.json asked for before the command.
func (p *Project) dependencies() packument.Wanted {
	if p == nil {
		return nil
	}
	p.readInitialFiles()
	return p.wanted
}

// lockedNow returns what the nearest lockfiles hold at present.
func (p *Project) lockedNow() (releases []lockfile.Package) {
	if p == nil {
		return nil
	}
	files, _ := lockfile.Find(p.Root, p.Subdir)
	for _, file := range files {
		releases = append(releases, file.Packages...)
	}
	return releases
}
