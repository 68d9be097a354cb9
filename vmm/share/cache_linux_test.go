package share

import (
	"os"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

func TestFileReplacedBetweenLookupAndOpenOpens(t *testing.T) {
	k := newKernel(t, true)
	node := k.walk(root, "file")
	must(t, os.Rename(k.project+"/dir/canary", k.project+"/file"))
	if got := k.read(node); got != "decoy" {
		t.Errorf("read %q, want the new contents", got)
	}
}

func TestOnlyFoldersNamesAreCached(t *testing.T) {
	k := newKernel(t, true)
	for name, want := range map[string]time.Duration{"file": 0, "missing": 0, "dir": folderLifetime} {
		var out fuse.EntryOut
		if k.Lookup(nil, new(on(root)), name, &out); out.EntryTimeout() != want {
			t.Errorf("%s is cached for %v, want %v", name, out.EntryTimeout(), want)
		}
	}
}

func TestRemovedFilesAreKeptWithinABoundUntilForgotten(t *testing.T) {
	k := newKernel(t, true)
	var nodes []uint64
	for range 2 * maxRemovedFiles {
		write(t, k.project+"/doomed", "old")
		nodes = append(nodes, k.walk(root, "doomed"))
		k.Unlink(nil, new(on(root)), "doomed")
	}
	fs := k.RawFileSystem.(*fileSystem)
	if got := k.read(nodes[0]); got != "old" || len(fs.handles) != maxRemovedFiles {
		t.Errorf("read %q, with %d descriptors held", got, len(fs.handles))
	}
	for _, node := range nodes {
		k.Forget(node, 1)
	}
	if len(fs.handles) != 0 || fs.removedFiles != 0 || len(fs.nodes) != 1 {
		t.Errorf("%d descriptors and %d nodes are left", len(fs.handles), len(fs.nodes))
	}
}
