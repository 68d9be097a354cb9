package optional

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/internal/textfile"
)

const modules = "node_modules"

// These limit the search of a project.
const (
	maxEntries       = 500_000
	maxPathLength    = 800
	maxManifestSize  = 1 << 20
	maxManifestBytes = 512 << 20
	maxDeclared      = 20_000
)

var errTooLarge = errors.New("node_modules is too large to search")

// stores are the folders in node_modules where pnpm, bun and yarn keep the packages that they link to.
var stores = programs.Collect(func(p programs.Program) string { return p.Store })

// A dependent is a package, or a folder of the project, that has optional dependencies.
type dependent struct {
	dir string
	// into is the node_modules folder that gets them.
	into     string
	optional map[string]string
}

// A tree is what is installed for the sandbox.
type tree struct {
	root    *os.Root
	sandbox Platform
	folders []string

	dependents []dependent
	// present has the path of each package, and of each link in a package's place.
	present map[string]fs.FileMode
	// linked has the folders of the project that a link leads to.
	linked map[string]bool

	entries, bytes, declared int
}

// readTree walks the outermost node_modules folders. It enters no symlink.
func readTree(root *os.Root, folders []string, sandbox Platform) (*tree, error) {
	t := &tree{root: root, sandbox: sandbox, folders: folders, present: map[string]fs.FileMode{}, linked: map[string]bool{}}
	for _, folder := range folders {
		t.linked[path.Dir(folder)] = true
		if info, err := root.Lstat(folder); err == nil && info.IsDir() {
			t.each(root, folder, folder, t.visit)
		}
	}
	for dir := range t.linked {
		// A workspace whose packages are all hoisted has no node_modules of its own.
		for above := range upward(dir) {
			if into := path.Join(above, modules); slices.Contains(folders, into) {
				t.read(root, dir, dir, into)
				break
			}
		}
	}
	if t.isFull() {
		return nil, errTooLarge
	}
	slices.SortFunc(t.dependents, func(a, b dependent) int { return strings.Compare(a.dir, b.dir) })
	return t, nil
}

func (t *tree) isFull() bool {
	return t.entries > maxEntries || t.bytes > maxManifestBytes || t.declared > maxDeclared
}

// upward yields dir and each folder above it, up to the project's root.
func upward(dir string) func(func(string) bool) {
	return func(yield func(string) bool) {
		for yield(dir) && dir != path.Dir(dir) {
			dir = path.Dir(dir)
		}
	}
}

// each calls visit for the entries of the folder name in parent, whose path in the project is at.
func (t *tree) each(parent *os.Root, name, at string, visit func(dir *os.Root, entry fs.DirEntry, at string)) {
	if len(at) > maxPathLength {
		return
	}
	// The "/." makes the open fail, instead of blocking, if a named pipe has replaced the folder.
	dir, err := parent.OpenRoot(name + "/.")
	if err != nil {
		return
	}
	defer dir.Close()
	list, err := dir.OpenFile(".", os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer list.Close()
	for err == nil && !t.isFull() {
		var entries []fs.DirEntry
		entries, err = list.ReadDir(256)
		t.entries += len(entries)
		for _, entry := range entries {
			if !t.isFull() {
				visit(dir, entry, at+"/"+entry.Name())
			}
		}
	}
}

// visit takes an entry of a node_modules folder.
func (t *tree) visit(dir *os.Root, entry fs.DirEntry, at string) {
	switch name := entry.Name(); {
	case entry.IsDir() && slices.Contains(stores, name):
		t.each(dir, name, at, t.visitStored)
	case entry.IsDir() && name[0] == '@':
		t.each(dir, name, at, t.visitPackage)
	default:
		t.visitPackage(dir, entry, at)
	}
}

// visitStored takes STORE/ID, which has node_modules, and for yarn the folder "package" too.
func (t *tree) visitStored(store *os.Root, entry fs.DirEntry, at string) {
	if !entry.IsDir() || entry.Name() == modules {
		return
	}
	t.each(store, entry.Name(), at, func(dir *os.Root, entry fs.DirEntry, at string) {
		if entry.IsDir() && entry.Name() == modules {
			t.each(dir, modules, at, t.visit)
		} else if entry.Name() == "package" {
			t.visitPackage(dir, entry, at)
		}
	})
}

func (t *tree) visitPackage(dir *os.Root, entry fs.DirEntry, at string) {
	switch name := entry.Name(); {
	case name[0] == '.':
	case entry.Type() == fs.ModeSymlink:
		t.present[at] = fs.ModeSymlink
		t.noteWorkspace(dir, name, at)
	case entry.IsDir() && t.read(dir, name, at, at+"/"+modules):
		t.present[at] = fs.ModeDir
		if info, err := dir.Lstat(name + "/" + modules); err == nil && info.IsDir() {
			t.each(dir, name+"/"+modules, at+"/"+modules, t.visit)
		}
	}
}

// noteWorkspace remembers where a link leads, if that is the project's own code.
func (t *tree) noteWorkspace(dir *os.Root, name, at string) {
	if strings.Count(at, modules) > 1 {
		return
	}
	target, err := dir.Readlink(name)
	if to := path.Join(path.Dir(at), target); err == nil && !path.IsAbs(target) && fs.ValidPath(to) && !strings.Contains(to, modules) {
		t.linked[to] = true
	}
}

// read records the optional dependencies of the package in the folder name, and reports
// whether the package is for the sandbox's platform. One that fend added for the host
// earlier is not.
func (t *tree) read(parent *os.Root, name, at, into string) bool {
	data, err := textfile.LoadWith(parent.OpenFile, name+"/package.json", maxManifestSize)
	if t.bytes += len(data); err != nil {
		t.bytes += costOf(err)
		return false
	}
	// Few have any of these, and decoding them all would take longer than the walk.
	if !slices.ContainsFunc([]string{`"optionalDependencies"`, `"os"`, `"cpu"`, `"libc"`}, func(key string) bool { return bytes.Contains(data, []byte(key)) }) {
		return true
	}
	var fields map[string]any
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &fields) != nil {
		return true
	}
	if strings.Contains(at, modules) && !t.sandbox.fits(lockfile.PlatformsOf(fields)) {
		return false
	}
	if optional := dependenciesIn(fields["optionalDependencies"]); len(optional) > 0 {
		t.declared += len(optional)
		t.dependents = append(t.dependents, dependent{at, into, optional})
	}
	return true
}

// costOf counts a file that was too large as read.
func costOf(err error) int {
	if errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	return maxManifestSize
}

// resolves reports whether Node would find a package of that name from dir.
func (t *tree) resolves(dir, name string) bool {
	for above := range upward(dir) {
		if t.present[path.Join(above, modules, name)] != 0 {
			return true
		}
	}
	return false
}
