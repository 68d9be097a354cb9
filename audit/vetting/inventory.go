package vetting

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/ecosystem/installed"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// inventoryFile is in the project's state folder. It has a header, and then a line
	// for each package, so that a download costs one short write.
	inventoryFile   = "packages.jsonl"
	inventoryFormat = 1
	// maxInventory bounds the cost of a check. Beyond it the caches are emptied, and the list starts again.
	maxInventory = 30_000
)

type inventoryHeader struct {
	Version int `json:"version"`
	// Incomplete says that the sandbox may have packages which are not listed.
	Incomplete bool `json:"incomplete,omitempty"`
}

type inventoryLine struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
	Version   string `json:"version"`
	Public    bool   `json:"public,omitempty"`
	// Cached is false once the caches have been emptied. The package may still be installed.
	Cached bool `json:"cached"`
}

// An Inventory lists the packages that have passed the gateway into one sandbox.
// It is safe for concurrent use.
type Inventory struct {
	path string
	// cleaning is held while packages are deleted in the sandbox.
	cleaning sync.Mutex

	mu sync.Mutex
	// cached has each package, and whether a cache may hold it.
	cached     map[lockfile.Package]bool
	incomplete bool
	// file is as it was last read or written, or nil if there is none yet.
	file os.FileInfo
	used time.Time
	schedule
}

// Inventories caches the inventories of the projects in use. The zero value is ready.
type Inventories struct {
	mu    sync.Mutex
	byDir map[string]*Inventory
}

// Open returns the inventory in a project's state folder. Call it before the
// sandbox starts. If there is no file, hadSandbox tells a new sandbox from one
// whose downloads went unrecorded.
func (all *Inventories) Open(dir string, hadSandbox func() bool) (*Inventory, error) {
	all.mu.Lock()
	inv := all.byDir[dir]
	if inv == nil {
		if all.byDir == nil {
			all.byDir = map[string]*Inventory{}
		}
		maps.DeleteFunc(all.byDir, func(_ string, other *Inventory) bool { return time.Since(other.used) > overdueAfter })
		inv = &Inventory{path: filepath.Join(dir, inventoryFile)}
		all.byDir[dir] = inv
	}
	inv.used = time.Now()
	all.mu.Unlock()

	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv, inv.load(hadSandbox)
}

// load reads the file if it has changed. The caller holds mu.
func (inv *Inventory) load(hadSandbox func() bool) error {
	info, _ := os.Stat(inv.path)
	if inv.cached != nil && atomicfile.Unchanged(info, inv.file) {
		return nil
	}
	data, err := os.ReadFile(inv.path)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		return hint.Wrap(err, "make it readable, or delete it")
	}
	lines := json.NewDecoder(bytes.NewReader(data))
	var header inventoryHeader
	if _ = lines.Decode(&header); header.Version > inventoryFormat {
		return hint.Wrap(fmt.Errorf("%s has format %d, and this version of fend knows only %d", inv.path, header.Version, inventoryFormat), "upgrade fend")
	}
	inv.cached, inv.file, inv.schedule = map[lockfile.Package]bool{}, info, schedule{}
	if missing {
		inv.incomplete = hadSandbox()
		return nil
	}
	for err == nil {
		var line inventoryLine
		if err = lines.Decode(&line); err == nil {
			inv.cached[line.release()] = line.Cached
		}
	}
	// A damaged file has lost packages, as a missing one has.
	inv.incomplete = header.Incomplete || header.Version < 1 || !errors.Is(err, io.EOF)
	return nil
}

func (l inventoryLine) release() lockfile.Package {
	release := lockfile.Package{Name: l.Name, Version: l.Version, Public: l.Public}
	if l.Ecosystem == lockfile.PyPI.OSV() {
		release.Ecosystem = lockfile.PyPI
	}
	return release
}

func appendLine(text []byte, value any) []byte {
	line, _ := json.Marshal(value) // strings and numbers always marshal
	return append(append(text, line...), '\n')
}

func lineOf(release lockfile.Package, cached bool) inventoryLine {
	return inventoryLine{release.Ecosystem.OSV(), release.Name, release.Version, release.Public, cached}
}

// Create writes the file if there is none. Call it once the sandbox has started. If it
// fails, a later helper treats the sandbox's packages as unknown, which is safe.
func (inv *Inventory) Create() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.file == nil {
		_ = inv.rewrite()
	}
}

// rewrite replaces the file. The caller holds mu.
func (inv *Inventory) rewrite() (err error) {
	text := appendLine(nil, inventoryHeader{inventoryFormat, inv.incomplete})
	for release, cached := range inv.cached {
		text = appendLine(text, lineOf(release, cached))
	}
	if err := atomicfile.Write(inv.path, text); err != nil {
		return err
	}
	inv.file, err = os.Stat(inv.path)
	return err
}

// add records a download before it begins. audited says that OSV has answered for it.
func (inv *Inventory) add(release lockfile.Package, audited bool) (err error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if !audited {
		inv.unchecked++
	}
	switch {
	case inv.cached[release]:
	case len(inv.cached) >= maxInventory && inv.incomplete:
	case len(inv.cached) >= maxInventory:
		inv.incomplete = true
		err = inv.rewrite()
	default:
		err = inv.appendToFile(release)
	}
	if err != nil {
		return hint.Wrap(fmt.Errorf("cannot record the download of %v: %w", release, err), "check that FEND_HOME is writable, and that its disk has room")
	}
	return nil
}

func (inv *Inventory) appendToFile(release lockfile.Package) error {
	if inv.file == nil {
		if err := inv.rewrite(); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(inv.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(appendLine(nil, lineOf(release, true))); err != nil {
		return err
	}
	inv.cached[release] = true
	inv.file, err = file.Stat()
	return err
}

// withLockfiles returns the packages of the inventory and of locked, which may be nil.
func (inv *Inventory) withLockfiles(locked *Lockfiles) []lockfile.Package {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	packages := slices.Collect(maps.Keys(inv.cached))
	if locked != nil {
		for _, release := range locked.packages {
			if _, listed := inv.cached[release]; !listed {
				packages = append(packages, release)
			}
		}
	}
	return packages
}

func (inv *Inventory) isCached(release lockfile.Package) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.cached[release]
}

func (inv *Inventory) isComplete() bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return !inv.incomplete
}

// rebuild starts the list again from what is installed, once the caches are empty.
func (inv *Inventory) rebuild(copies []installed.Copy) error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if len(inv.cached) >= maxInventory {
		clear(inv.cached)
	}
	for _, c := range copies {
		fits := len(inv.cached) < maxInventory/2 && len(c.Package.Name)+len(c.Package.Version) <= maxReleaseText
		if _, listed := inv.cached[c.Package]; !listed && !c.Private && fits {
			inv.cached[c.Package] = false
		}
	}
	inv.incomplete = false
	return inv.rewrite()
}

// notePurge records that malware is gone, and the caches too if emptied is set.
func (inv *Inventory) notePurge(malware []lockfile.Package, emptied bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	before := len(inv.cached)
	for _, release := range malware {
		delete(inv.cached, release)
	}
	for release, cached := range inv.cached {
		inv.cached[release] = cached && !emptied
	}
	if emptied || len(inv.cached) < before {
		_ = inv.rewrite() // at worst, a later helper purges once more
	}
}
