package guard

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/fend-dev/fend/files/protect"
)

// A queue holds the folders that a walk has yet to visit. Protected folders come first and
// then shallow ones, so that a walk that hits its limit has seen those.
type queue struct{ first, later []string }

func (q *queue) pop() (rel string, ok bool) {
	from := &q.first
	if len(q.first) == 0 {
		from = &q.later
	}
	if len(*from) == 0 {
		return "", false
	}
	rel, *from = (*from)[0], (*from)[1:]
	return rel, true
}

// maxPath is the longest path that macOS takes. It bounds a walk's depth, and so its memory.
const maxPath = 1024

var errTooMany = errors.New("too many entries, or too deep")

// readFolder lists a folder of at most limit entries. It neither leaves the
// project nor waits on a pipe, whatever a running command has put in its place.
func readFolder(root *os.Root, rel string, limit int) ([]fs.DirEntry, error) {
	if len(rel) > maxPath {
		return nil, errTooMany
	}
	dir, err := root.OpenFile(rel, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(max(limit, 0) + 1)
	if len(entries) > limit {
		return nil, errTooMany
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

// gitHistoryFolders are the folders of a git folder that hold history and no settings.
var gitHistoryFolders = []string{"objects", "refs", "logs", "lfs", "rr-cache"}

// skipped is true of the folders that no walk enters.
func skipped(rel string) bool {
	name := path.Base(rel)
	return protect.InDependencies(rel) || (inGitFolder(rel) && slices.Contains(gitHistoryFolders, name) && !strings.HasSuffix(rel, "/modules/"+name))
}

func inGitFolder(rel string) bool { return strings.Contains("/"+protect.Fold(rel), "/.git/") }

// A stamp changes whenever a file is changed or replaced. It includes ctime, which no
// program can set back.
type stamp struct {
	inode         uint64
	size, changed int64
}

func stampOf(info fs.FileInfo) stamp {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return stamp{}
	}
	return stamp{stat.Ino, info.Size(), changeTime(stat)}
}
