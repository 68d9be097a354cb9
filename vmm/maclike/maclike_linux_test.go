package maclike

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/share"
)

var root = fuse.InHeader{NodeId: fuse.FUSE_ROOT_ID}

// A guest sends requests about the top of one folder.
type guest struct {
	fuse.RawFileSystem
	dir string
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newGuest(t *testing.T, quirky bool, files ...string) guest {
	g := guest{dir: t.TempDir()}
	for _, name := range files {
		must(t, os.WriteFile(filepath.Join(g.dir, name), nil, 0o644))
	}
	fs, done, err := share.Open(g.dir)
	must(t, err)
	t.Cleanup(done)
	if g.RawFileSystem = fs; quirky {
		g.RawFileSystem = withQuirks(fs, new(FileTable), 0)
	}
	return g
}

func (g guest) lookup(name string) (out fuse.EntryOut, status fuse.Status) {
	status = g.Lookup(nil, &root, name, &out)
	return out, status
}

func (g guest) finds(name string) bool {
	_, status := g.lookup(name)
	return status.Ok()
}

func (g guest) create(name string, mode uint32) fuse.Status {
	return g.Create(nil, &fuse.CreateIn{InHeader: root, Flags: unix.O_WRONLY | unix.O_EXCL, Mode: mode}, name, new(fuse.CreateOut))
}

func (g guest) rename(from, to string) bool {
	return g.Rename(nil, &fuse.RenameIn{InHeader: root, Newdir: root.NodeId}, from, to).Ok()
}

func (g guest) holds(want ...string) bool {
	entries, _ := os.ReadDir(g.dir)
	return slices.EqualFunc(entries, want, func(entry os.DirEntry, name string) bool { return entry.Name() == name })
}

func TestEachQuirkShowsOnlyOnTheSimulatedMac(t *testing.T) {
	const composed, decomposed = "Caf\u00e9", "CAFE\u0301"
	for name, shows := range map[string]func(g guest) bool{
		"a lookup ignores case":         func(g guest) bool { return g.finds("FILES") && g.finds("\ufb01le\u017f") },
		"a lookup ignores Unicode form": func(g guest) bool { return g.finds(decomposed) },
		"another spelling exists":       func(g guest) bool { return g.create("FILES", 0o644) == fuse.Status(unix.EEXIST) },
		"another spelling is removed":   func(g guest) bool { return g.Unlink(nil, &root, decomposed).Ok() && g.holds("files") },
		"another spelling is replaced":  func(g guest) bool { return g.rename(composed, "FILES") && g.holds("files") },
		"a rename changes the spelling": func(g guest) bool { return g.rename("FILES", "Files") && g.holds(composed, "Files") },
		"a create needs the owner's read bit": func(g guest) bool {
			return g.create("object", 0o444).Ok() && g.create("copy", 0o200) == fuse.EACCES
		},
		"no folder has mode 0": func(g guest) bool {
			return g.Mkdir(nil, &fuse.MkdirIn{InHeader: root}, "dir", new(fuse.EntryOut)) == fuse.EACCES
		},
		"no sockets": func(g guest) bool {
			return !g.Mknod(nil, &fuse.MknodIn{InHeader: root, Mode: unix.S_IFSOCK | 0o755}, "socket", new(fuse.EntryOut)).Ok()
		},
		"an append lands where the guest says": func(g guest) bool {
			var file fuse.CreateOut
			g.Create(nil, &fuse.CreateIn{InHeader: root, Flags: unix.O_WRONLY, Mode: 0o644}, "log", &file)
			for _, line := range []string{"1", "2"} {
				g.Writev(nil, &fuse.WriteIn{Fh: file.Fh, Flags: unix.O_APPEND}, [][]byte{[]byte(line)})
			}
			text, _ := os.ReadFile(filepath.Join(g.dir, "log"))
			return string(text) == "2"
		},
		"hard links have unstable numbers": func(g guest) bool {
			before, _ := g.lookup("files")
			var link fuse.EntryOut
			var held fuse.AttrOut
			g.Link(nil, &fuse.LinkIn{InHeader: root, Oldnodeid: before.NodeId}, "link", &link)
			g.GetAttr(nil, &fuse.GetAttrIn{InHeader: fuse.InHeader{NodeId: before.NodeId}}, &held)
			after, _ := g.lookup("files")
			return link.Nlink == 2 && held.Ino != before.Ino && after.Ino != link.Ino
		},
	} {
		for _, quirky := range []bool{true, false} {
			if got := shows(newGuest(t, quirky, composed, "files")); got != quirky {
				t.Errorf("%s: %v, on the simulated Mac: %v", name, got, quirky)
			}
		}
	}
}

func TestNoLockReachesTheHost(t *testing.T) {
	g := newGuest(t, true, "file")
	entry, _ := g.lookup("file")
	header := fuse.InHeader{NodeId: entry.NodeId}
	var file fuse.OpenOut
	if status := g.Open(nil, &fuse.OpenIn{InHeader: header, Flags: unix.O_RDWR}, &file); !status.Ok() {
		t.Fatal(status)
	}
	if status := g.SetLk(nil, &fuse.LkIn{InHeader: header, Fh: file.Fh, Lk: fuse.FileLock{Typ: unix.F_WRLCK}}); status != fuse.ENOSYS {
		t.Errorf("a lock: %v", status)
	}
}

func TestCachedInodesAndOpenFilesUseUpTheDescriptors(t *testing.T) {
	const limit = 1000 // enough names for a listing in several parts
	var names []string
	for i := range limit {
		names = append(names, fmt.Sprint("FILE", i))
	}
	g := newGuest(t, true, append(names, "extra")...)
	table := g.RawFileSystem.(*quirks).table
	table.add(0, processFiles-limit) // by the VM's other shares
	const tooManyFiles = fuse.Status(unix.EMFILE)
	var last fuse.EntryOut
	for i := range limit {
		if last, _ = g.lookup(fmt.Sprint("file", i)); last.NodeId == 0 {
			t.Fatalf("file %d was not found", i)
		}
	}
	open := func() fuse.Status {
		return g.Open(nil, &fuse.OpenIn{InHeader: fuse.InHeader{NodeId: last.NodeId}}, new(fuse.OpenOut))
	}
	if _, status := g.lookup("extra"); status != tooManyFiles || open() != tooManyFiles || g.create("new", 0o644) != tooManyFiles {
		t.Fatalf("past the limit, a lookup gives %v", status)
	}
	first, status := g.lookup("file0")
	if !status.Ok() {
		t.Fatalf("a cached file: %v", status)
	}
	if g.Forget(first.NodeId, 1); g.finds("extra") {
		t.Fatal("an inode that is still cached gave up its descriptor")
	}
	if g.Forget(first.NodeId, 1); !open().Ok() || g.finds("extra") {
		t.Error("the forgotten inode's descriptor did not go to the open file")
	}
	table.add(0, -limit)
	table.add(1, processFiles)
	if table.Others.Store(systemFiles - table.Held()); open() != fuse.Status(unix.ENFILE) {
		t.Error("other VMs and programs did not use up the system's descriptors")
	}
	if table.add(1, -1); !open().Ok() {
		t.Error("another VM's descriptor did not go to this one")
	}
}

func TestLinkCarriesSmallFramesAndIsSometimesFull(t *testing.T) {
	ours, theirs, err := vmm.FramePair()
	must(t, err)
	defer vmm.CloseAll(ours, theirs)
	l, buf := &link{ReadWriteCloser: ours}, make([]byte, 4000)
	const full = ethernetHeader + mtu
	if _, err := l.Write(buf[:full+1]); !errors.Is(err, syscall.EMSGSIZE) {
		t.Errorf("a long frame: %v", err)
	}
	refusals := 0
	for range 2 * refusalPeriod {
		if _, err := l.Write(buf[:full]); errors.Is(err, syscall.ENOBUFS) {
			refusals++
		} else if n, err := theirs.Read(buf); n != full {
			t.Fatalf("%d bytes arrived: %v", n, err)
		}
	}
	if refusals != 2 {
		t.Errorf("%d writes were refused, want 2", refusals)
	}
	_, tooLong := theirs.Write(buf[:full+1])
	_, err = theirs.Write(buf[:full])
	must(t, tooLong, err)
	if n, err := l.Read(buf); n != full {
		t.Errorf("read %d bytes: %v", n, err)
	}
}
