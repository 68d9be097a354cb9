// Package mirror keeps node_modules in sync between a sandbox's own disk, where commands use
// it, and a copy on the host, where editors do. Changes go both ways. The guest is not
// trusted: it only describes its files, and the host decides what is written where. Start at
// [Start].
//
// One sync (sync.go) scans both sides (scan.go) into a tree of nodes (tree.go), plans the
// edits (plan.go), resolves conflicts (conflicts.go) and copies (transfer.go). manifest.go
// saves the tree between boots, and unfinished.go makes a copy safe against crashes. Package
// replica does each side's I/O.
package mirror

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
)

// Options describe one boot of a project's sandbox.
type Options struct {
	// Project is the project's folder, with no symlinks in its path. StateDir holds the state
	// that outlasts the boot.
	Project, StateDir string
	Agent             control.CopiesClient
	// Private are the project's private folders.
	Private []string
	// LostWrites says that the sandbox's disk may have lost writes, so that only the host's
	// copy can be trusted.
	LostWrites bool
	// Poll says that the host's changes raise no events.
	Poll bool
	// MaxBytes bounds what one pass copies to the host.
	MaxBytes int64
}

// A Mirror belongs to one boot of a sandbox.
type Mirror struct {
	Options
	life context.Context
	// root holds the project's folder, which may be moved while a command runs. It is -1 after Close.
	root  int
	host  *replica.Replica
	sides [2]side

	// mu is held throughout each exchange with the guest.
	mu      sync.Mutex
	folders map[string]*folder
	nodes   int
	// restored says that the guest has been told which folders of an earlier boot to keep.
	restored bool
	// needsFullScan says that a side's next scan must list everything.
	needsFullScan [2]bool
	// outOfSync says that the two sides are known to differ.
	outOfSync bool
	// refused are the folders that stay on the host until the next boot.
	refused map[string]bool
	// hostOnly has what [Mirror.SetHostOnly] has put in place.
	hostOnly map[string]string
	// saving is set while the manifest on disk is out of date.
	saving *time.Timer
	poller

	noticesMu sync.Mutex
	notices   []facts.Fact
}

// A folder is an outermost node_modules that the sandbox has on its disk.
type folder struct {
	node
	// name is the folder's name on the guest's disk.
	name string
	// filling says that it is still being copied in, so commands use the host's.
	filling bool
	// hasMarker says that the host's copy may contain the file [replica.Unfinished].
	hasMarker bool
}

// Start returns the mirror of a sandbox whose disk is mounted. It works until life ends.
func Start(life context.Context, opts Options) (*Mirror, error) {
	m := &Mirror{Options: opts, life: life, folders: map[string]*folder{}, refused: map[string]bool{}}
	watched := opts.Project
	if opts.Poll {
		watched = ""
	}
	m.host = replica.New(watched, m.openOnHost)
	m.sides = [2]side{host: local{m.host}, guest: remote{opts.Agent}}
	err := m.load()
	if err != nil {
		return nil, err
	}
	if m.root, err = unix.Open(opts.Project, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err != nil {
		return nil, &fs.PathError{Op: "open", Path: opts.Project, Err: err}
	}
	go panics.Guard(life, m.serveReleases)() // ends with life
	return m, nil
}

func (m *Mirror) openOnHost(path string) (int, error) { return replica.OpenBelow(m.root, path) }

// Close saves the manifest and frees the mirror's resources. Call it after life has ended.
func (m *Mirror) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.save()
	m.host.Close()
	unix.Close(m.root)
	m.root = -1
}

// A Command is about to start.
type Command struct {
	Install bool
	// Folders are the outermost node_modules that the host has found.
	Folders []string
	// Withhold reports whether a file with several hard links must stay out of the sandbox.
	Withhold func(*unix.Stat_t) bool
}

// Join copies the host's changes to the sandbox, and keeps doing so until leave is called. A
// failure becomes a notice and not an error, because the command may be the one that frees a
// full disk.
func (m *Mirror) Join(cmd Command) (leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.host.Withhold = cmd.Withhold
	err := m.catchUp(cmd.Folders)
	if err != nil && m.giveUpFilling(err) {
		err = m.catchUp(nil)
	}
	m.warn(err)
	return m.startPolling(cmd.Install)
}

// catchUp does not call the guest unless the host has changed something.
func (m *Mirror) catchUp(folders []string) error {
	if err := m.restore(); err != nil {
		return err
	}
	if err := m.add(folders); err != nil {
		return err
	}
	if err := m.scan(host); err != nil || !m.outOfSync {
		return err
	}
	if _, err := m.sync(); err != nil {
		return err
	}
	return m.serveFilled()
}

// Complete returns once the host's copy is up to date. changed is the guest's report of
// whether it changed anything.
func (m *Mirror) Complete(changed bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !changed && !m.outOfSync {
		return nil
	}
	_, err := m.sync()
	return explain(err)
}

// Folders returns the outermost node_modules that have a copy.
func (m *Mirror) Folders() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.paths()
}

// paths returns the folders with the shortest path last. The project's top node_modules must
// be copied last, since package managers look there to see whether an install is complete.
func (m *Mirror) paths() []string {
	return slices.SortedFunc(maps.Keys(m.folders), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
}
