//go:build linux

package workspace

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/fend-dev/fend/guest-agent/shares"
)

// A filter answers the requests of one mount.
type filter struct {
	fuse.RawFileSystem // answers ENOSYS
	*device

	store      *store
	nodes      *table
	commands   *commands
	overlays   *overlayDisk
	ownChanges ownChanges
	locks      locks
	lockStream *lockStream
	// replayer is nil for a git folder.
	replayer atomic.Pointer[replayer]
	// worktree is set in a git folder's filter. It is the project's subfolder there, "worktrees/NAME".
	worktree string
	// linked says that this is a project whose git folder has a filter of its own.
	linked bool
	// rewritten holds the files that are shown with other contents, by path.
	rewritten map[string]string

	// renaming is write-locked by a rename and read-locked by other requests, so that a path
	// names the same file from the policy check to the end of the operation.
	renaming sync.RWMutex
	// planWrites serializes the writes to git's plan files, so that each is checked against
	// the current contents.
	planWrites sync.Mutex
}

func (w *Workspace) newFilter(share Share, folds bool) (*filter, error) {
	st, err := stat(share.Root, "")
	if err != nil {
		return nil, fmt.Errorf("examine the shared folder: %w", err)
	}
	caches := isFUSE(share.Root)
	if caches {
		shares.Kernel.Add(share.Root)
	}
	return &filter{
		RawFileSystem: fuse.NewDefaultRawFileSystem(), device: newDevice(share.Device), commands: w.commands, overlays: w.overlays,
		store: &store{
			root: share.Root, proc: w.commands.threads.proc, caches: caches, used: new(atomic.Bool),
			folds: folds, fixed: spellings{}, folders: new(diskFolders),
		},
		nodes:      newTable(&st),
		lockStream: w.lockStream,
	}, nil
}
