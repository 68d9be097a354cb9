package share

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	root   = fuse.FUSE_ROOT_ID
	secret = "canary"
)

// A kernel sends requests that Linux never would. Next to its project folder
// lies outside/canary.
type kernel struct {
	fuse.RawFileSystem
	t                *testing.T
	project, outside string
}

func newKernel(t *testing.T, guarded bool) kernel {
	base := t.TempDir()
	k := kernel{t: t, project: base + "/project", outside: base + "/outside"}
	write(t, k.project+"/dir/canary", "decoy")
	write(t, k.project+"/file", "plain")
	write(t, k.outside+"/canary", secret)
	if guarded {
		k.RawFileSystem = serving(t, k.project)
		return k
	}
	loopback, err := gofuse.NewLoopbackRoot(k.project)
	must(t, err)
	k.RawFileSystem = gofuse.NewNodeFS(loopback, &gofuse.Options{})
	return k
}

func serving(t *testing.T, dir string) *fileSystem {
	fs, err := newFileSystem(dir)
	must(t, err)
	t.Cleanup(fs.close)
	return fs
}

func on(node uint64) fuse.InHeader { return fuse.InHeader{NodeId: node} }

// walk returns the node at the end of names, or 0.
func (k kernel) walk(node uint64, names ...string) uint64 {
	for _, name := range names {
		var out fuse.EntryOut
		if node == 0 || !k.Lookup(nil, new(on(node)), name, &out).Ok() {
			return 0
		}
		node = out.NodeId
	}
	return node
}

func (k kernel) read(node uint64) string {
	var file fuse.OpenOut
	if node == 0 || !k.Open(nil, &fuse.OpenIn{InHeader: on(node)}, &file).Ok() {
		return ""
	}
	defer k.Release(nil, &fuse.ReleaseIn{InHeader: on(node), Fh: file.Fh})
	buf := make([]byte, 64)
	result, status := k.Read(nil, &fuse.ReadIn{InHeader: on(node), Fh: file.Fh, Size: 64}, buf)
	if !status.Ok() {
		return ""
	}
	text, _ := result.Bytes(buf)
	return string(text)
}

func (k kernel) create(name string, mode uint32) {
	var out fuse.CreateOut
	if k.Create(nil, &fuse.CreateIn{InHeader: on(root), Flags: unix.O_WRONLY | unix.O_TRUNC, Mode: mode}, name, &out).Ok() {
		k.Release(nil, &fuse.ReleaseIn{InHeader: on(out.NodeId), Fh: out.Fh})
	}
}

func (k kernel) set(node uint64, change fuse.SetAttrInCommon) {
	change.InHeader = on(node)
	k.SetAttr(nil, &fuse.SetAttrIn{SetAttrInCommon: change}, new(fuse.AttrOut))
}

func (k kernel) symlink(target string) uint64 {
	var out fuse.EntryOut
	if status := k.Symlink(nil, new(on(root)), target, "link", &out); !status.Ok() {
		k.t.Fatal(status)
	}
	return out.NodeId
}

// swap has the host put a symlink in the place of an entry that the guest knows.
func (k kernel) swap(name, target string) uint64 {
	node := k.walk(root, name)
	must(k.t, os.RemoveAll(k.project+"/"+name), os.Symlink(target, k.project+"/"+name))
	return node
}

func (k kernel) canary() unix.Stat_t { return lstat(k.t, k.outside+"/canary") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Each act reports whether it got through.
var hostileActs = map[string]func(k kernel) bool{
	"look up a path":  func(k kernel) bool { return k.walk(root, "dir/../../outside/canary") != 0 },
	"enter a symlink": func(k kernel) bool { return k.walk(k.symlink("../outside"), "canary") != 0 },
	"enter a magic link": func(k kernel) bool {
		return k.walk(k.symlink("/proc/self/root"+k.outside), "canary") != 0
	},
	"enter a swapped folder": func(k kernel) bool { return k.walk(k.swap("dir", k.outside), "canary") != 0 },
	"chmod below a swapped folder": func(k kernel) bool {
		node := k.walk(root, "dir", "canary")
		k.swap("dir", k.outside)
		k.set(node, fuse.SetAttrInCommon{Valid: fuse.FATTR_MODE, Mode: 0o600})
		return k.canary().Mode&0o777 == 0o600
	},
	"chmod through a symlink": func(k kernel) bool {
		k.set(k.symlink(k.outside+"/canary"), fuse.SetAttrInCommon{Valid: fuse.FATTR_MODE, Mode: 0o600})
		return k.canary().Mode&0o777 == 0o600
	},
	"truncate a swapped file": func(k kernel) bool {
		k.set(k.swap("file", k.outside+"/canary"), fuse.SetAttrInCommon{Valid: fuse.FATTR_SIZE})
		return k.canary().Size == 0
	},
	"create through a symlink": func(k kernel) bool {
		k.symlink(k.outside + "/canary")
		k.create("link", 0o666)
		return k.canary().Size == 0
	},
	"create outside": func(k kernel) bool {
		k.create("../outside/new", 0o666)
		return exists(k.outside + "/new")
	},
	"make a folder outside": func(k kernel) bool {
		k.Mkdir(nil, &fuse.MkdirIn{InHeader: on(k.symlink(k.outside)), Mode: 0o777}, "new", new(fuse.EntryOut))
		return exists(k.outside + "/new")
	},
	"unlink outside": func(k kernel) bool {
		k.Unlink(nil, new(on(root)), "../outside/canary")
		return !exists(k.outside + "/canary")
	},
	"rename inwards": func(k kernel) bool {
		k.Rename(nil, &fuse.RenameIn{InHeader: on(k.symlink(k.outside)), Newdir: root}, "canary", "taken")
		return exists(k.project + "/taken")
	},
	"link outwards": func(k kernel) bool {
		k.Link(nil, &fuse.LinkIn{InHeader: on(root), Oldnodeid: k.walk(root, "file")}, "../outside/new", new(fuse.EntryOut))
		return exists(k.outside + "/new")
	},
	"list through a symlink": func(k kernel) bool {
		node := k.symlink(k.outside)
		var dir fuse.OpenOut
		opened := k.OpenDir(nil, &fuse.OpenIn{InHeader: on(node)}, &dir).Ok()
		if opened {
			k.ReleaseDir(&fuse.ReleaseIn{InHeader: on(node), Fh: dir.Fh})
		}
		return opened
	},
	"open a FIFO of the host": func(k kernel) bool {
		must(k.t, unix.Mkfifo(k.project+"/fifo", 0o666))
		node := k.walk(root, "fifo")
		var file fuse.OpenOut
		opened := k.Open(nil, &fuse.OpenIn{InHeader: on(node), Flags: unix.O_RDWR}, &file).Ok()
		if opened {
			k.Release(nil, &fuse.ReleaseIn{InHeader: on(node), Fh: file.Fh})
		}
		return opened
	},
	"make a device": func(k kernel) bool {
		// Device 0:0 has no driver, and anyone may make it.
		k.Mknod(nil, &fuse.MknodIn{InHeader: on(root), Mode: unix.S_IFCHR | 0o600}, "device", new(fuse.EntryOut))
		return exists(k.project + "/device")
	},
	"create a setuid file": func(k kernel) bool {
		k.Mknod(nil, &fuse.MknodIn{InHeader: on(root), Mode: unix.S_IFREG | 0o6744}, "a", new(fuse.EntryOut))
		k.create("b", 0o6744)
		return (lstat(k.t, k.project+"/a").Mode|lstat(k.t, k.project+"/b").Mode)&0o6000 != 0
	},
	"chmod to setuid": func(k kernel) bool {
		k.set(k.walk(root, "file"), fuse.SetAttrInCommon{Valid: fuse.FATTR_MODE, Mode: 0o6755})
		return lstat(k.t, k.project+"/file").Mode&0o6000 != 0
	},
	"open a setuid file for writing": func(k kernel) bool {
		must(k.t, unix.Chmod(k.project+"/file", 0o4755))
		node := k.walk(root, "file")
		var file fuse.OpenOut
		k.Open(nil, &fuse.OpenIn{InHeader: on(node), Flags: unix.O_WRONLY}, &file)
		defer k.Release(nil, &fuse.ReleaseIn{InHeader: on(node), Fh: file.Fh})
		return lstat(k.t, k.project+"/file").Mode&0o6000 != 0
	},
}

func TestHostileRequestsFailThatALoopbackObeys(t *testing.T) {
	for name, act := range hostileActs {
		t.Run(name, func(t *testing.T) {
			if !act(newKernel(t, false)) {
				t.Error("it fails without the guard too, so it shows nothing")
			}
			if act(newKernel(t, true)) {
				t.Error("it got through")
			}
		})
	}
}

func TestRequestsOnASymlinkStayOnIt(t *testing.T) {
	k := newKernel(t, true)
	link := k.symlink(k.outside + "/canary")
	k.set(link, fuse.SetAttrInCommon{Valid: fuse.FATTR_MTIME, Mtime: 7})
	k.Link(nil, &fuse.LinkIn{InHeader: on(root), Oldnodeid: link}, "second", new(fuse.EntryOut))
	if st := lstat(t, k.project+"/second"); st.Mode&unix.S_IFMT != unix.S_IFLNK || st.Mtim.Sec != 7 {
		t.Errorf("the second name is %+v, want the symlink with its new time", st)
	}
	if st := k.canary(); st.Nlink != 1 || st.Mtim.Sec == 7 || k.read(link) != "" {
		t.Errorf("the symlink was followed: %+v", st)
	}
}

func TestWhatTheHostMovesOutIsOutOfReach(t *testing.T) {
	k := newKernel(t, true)
	dir, file := k.walk(root, "dir"), k.walk(root, "dir", "canary")
	k.OpenDir(nil, &fuse.OpenIn{InHeader: on(dir)}, new(fuse.OpenOut))
	k.Open(nil, &fuse.OpenIn{InHeader: on(file)}, new(fuse.OpenOut))
	reaches := func() bool {
		return k.walk(dir, "canary") != 0 || k.Open(nil, &fuse.OpenIn{InHeader: on(file), Flags: unix.O_RDWR}, new(fuse.OpenOut)).Ok()
	}
	if !reaches() {
		t.Fatal("out of reach before the move")
	}
	if must(t, os.Rename(k.project+"/dir", k.outside+"/dir")); reaches() {
		t.Error("still in reach")
	}
}

func TestSwapsDuringRequestsNeverLeadOutside(t *testing.T) {
	k := newKernel(t, true)
	link := k.symlink(k.outside)
	dir, file := k.walk(root, "dir"), k.walk(root, "dir", "canary")
	swapped := make(chan struct{})
	go func() {
		defer close(swapped)
		for range 2000 {
			_ = unix.Renameat2(unix.AT_FDCWD, k.project+"/dir", unix.AT_FDCWD, k.project+"/link", unix.RENAME_EXCHANGE)
		}
	}()
	for range 500 {
		if k.read(file) == secret || k.read(k.walk(dir, "canary")) == secret || k.walk(link, "canary") != 0 {
			t.Error("read the canary")
			break
		}
	}
	<-swapped
	if got := k.read(k.walk(root, "dir", "canary")); got != "decoy" {
		t.Errorf("afterwards the file holds %q", got)
	}
}

func TestMadeUpNumbersAndFlagsAreRefused(t *testing.T) {
	k := newKernel(t, true)
	k.Forget(root, 99)
	k.Forget(99, 1)
	k.Release(nil, &fuse.ReleaseIn{Fh: 1})
	_, written := k.Writev(nil, &fuse.WriteIn{Fh: 2}, [][]byte{[]byte("x")})
	for name, status := range map[string]fuse.Status{
		"node":     k.GetAttr(nil, &fuse.GetAttrIn{InHeader: on(99)}, new(fuse.AttrOut)),
		"name":     k.Lookup(nil, new(on(root)), "..", new(fuse.EntryOut)),
		"handle":   written,
		"whiteout": k.Rename(nil, &fuse.RenameIn{InHeader: on(root), Newdir: root, Flags: unix.RENAME_WHITEOUT}, "file", "other"),
	} {
		if status.Ok() {
			t.Errorf("a made-up %s was accepted", name)
		}
	}
	if got := k.read(k.walk(root, "file")); got != "plain" {
		t.Errorf("afterwards the file holds %q", got)
	}
}

func TestRootGivesNewFilesToTheProjectsOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root makes files for another user")
	}
	k := newKernel(t, true)
	must(t, os.Chown(k.project, ordinaryUser, ordinaryUser))
	k.RawFileSystem = serving(t, k.project)
	k.create("new", 0o644)
	k.symlink(k.outside + "/canary")
	k.Mkdir(nil, &fuse.MkdirIn{InHeader: on(root), Mode: 0o755}, "folder", new(fuse.EntryOut))
	for path, want := range map[string]uint32{"new": ordinaryUser, "link": ordinaryUser, "folder": ordinaryUser, "../outside/canary": 0} {
		if st := lstat(t, k.project+"/"+path); st.Uid != want || st.Gid != want {
			t.Errorf("%s belongs to %d:%d, want %d", path, st.Uid, st.Gid, want)
		}
	}
}

func tryPaths(confined bool, project, outside string) error {
	if confined {
		if err := confine(project, true); err != nil {
			return err
		}
	}
	_, readErr := os.ReadFile(outside + "/canary")
	fmt.Print(os.WriteFile(project+"/new", nil, 0o666) == nil, readErr == nil, os.WriteFile(outside+"/new", nil, 0o666) == nil)
	return nil
}

func TestLandlockConfinesTheServer(t *testing.T) {
	if version, err := landlock.LandlockGetABIVersion(); err != nil || version < 2 {
		t.Skip("this kernel has no Landlock that allows renames")
	}
	k := newKernel(t, true)
	for role, want := range map[string]string{"unconfined": "true true true", "confined": "true false false"} {
		if got, err := exec.Command(os.Args[0], role, k.project, k.outside).Output(); string(got) != want {
			t.Errorf("%s: writes inside, reads outside, writes outside: %q (%v), want %q", role, got, err, want)
		}
	}
}
