//go:build linux

package workspace

import (
	"errors"
	"os"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

func TestPOSIX(t *testing.T) {
	r := newFixture(t, "mkdir node_modules").join()
	for name, test := range posixtest.All {
		if name == "FcntlFlockLocksFile" {
			continue // it wants a process's lock to exclude that process, as on no local disk
		}
		for _, dir := range []string{name, "node_modules/" + name} {
			t.Run(dir, func(t *testing.T) {
				check(t, os.Mkdir(r.path(dir), 0o755))
				test(t, r.path(dir))
			})
		}
	}
}

func TestLocksHoldBetweenCommands(t *testing.T) {
	r := newFixture(t, "touch f").join()
	file, err := os.Open(r.path("f"))
	check(t, err)
	defer file.Close()
	check(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	r.prints(nil, "flock -n f true || echo held", "held\n")
	check(t, unix.Flock(int(file.Fd()), unix.LOCK_UN))
	r.prints(nil, "flock -n f echo free", "free\n")
}

func TestModesAreObeyedAndNeverSetuid(t *testing.T) {
	r := newFixture(t, "touch theirs; chmod 4755 theirs")
	r.prints(nil, "touch f; chmod 6755 f; echo x >> theirs; stat -c %a f theirs", "755\n755\n")
	r.prints(nil, "chmod 444 f; test -w f || test -x f || { echo x > f; } 2>/dev/null || echo no", "no\n")
	r.prints(nil, "mkdir d; chmod 555 d; touch d/f 2>/dev/null || echo no; chmod 755 d; touch d/f", "no\n")
}

func TestReadsSeeTheHostsEditsWithoutAnEvent(t *testing.T) {
	r := newFixture(t, "mkdir -p d node_modules/p; echo 0 | tee d/v node_modules/p/v").join()
	for _, rel := range []string{"d/v", "node_modules/p/v"} {
		for edit, want := range map[string]string{"echo 1 > $f": "1\n", "echo 2 > $f": "2\n", "echo longer > $f": "longer\n", "echo 3 > t; mv t $f": "3\n"} {
			held, err := os.Open(r.path(rel))
			check(t, err)
			r.read(rel)
			r.onHost("f=" + rel + "; " + edit)
			if got := r.read(rel); got != want {
				t.Errorf("%s after %s: %q", rel, edit, got)
			}
			held.Close()
		}
	}
	held, err := os.Open(r.path("d/v"))
	check(t, err)
	defer held.Close()
	for _, want := range []string{"a", "bb", "c"} {
		r.onHost("printf " + want + " > d/v")
		buf := make([]byte, 8)
		if n, _ := held.ReadAt(buf, 0); string(buf[:n]) != want {
			t.Errorf("the open file has %q, want %q", buf[:n], want)
		}
	}
	r.onHost("rm -r d; echo file > d")
	if got := r.read("d"); got != "file\n" {
		t.Errorf("a folder that became a file has %q", got)
	}
}

func TestAFolderSwappedForASymlinkIsNotFollowed(t *testing.T) {
	r := newFixture(t, "mkdir d .vscode").join()
	dir, err := os.Open(r.path("d"))
	check(t, err)
	defer dir.Close()
	r.onHost("rmdir d; ln -s .vscode d")
	if _, err := unix.Openat(int(dir.Fd()), "f", unix.O_CREAT|unix.O_WRONLY, 0o644); !errors.Is(err, unix.ESTALE) {
		t.Errorf("got %v", err)
	}
}

func TestPrivateFoldersStayOffTheHost(t *testing.T) {
	r := newFixture(t, "mkdir -p app node_modules/mac", func(_ *fixture, opts *Options) { opts.Private = []string{"node_modules", "app/.cache"} })
	filtered := &control.Guard{DenyRead: []string{"**/none"}} // which keeps them from being mounted
	r.prints(filtered, "ls; mkdir -p node_modules/a app/.cache; echo 1 > node_modules/a/f; ls node_modules", "app\na\n")
	r.prints(filtered, "cat node_modules/a/f; rm -rf node_modules; ls; mkdir node_modules; ls", "1\napp\napp\nnode_modules\n")
	r.prints(filtered, "echo 2 > f; mv f node_modules/f; cat node_modules/f; rmdir app 2>/dev/null || ls -A app", "2\n.cache\n")
	if got := r.onHost("find . | sort"); got != ".\n./app\n./node_modules\n./node_modules/mac\n" {
		t.Errorf("the host has:\n%s", got)
	}
}
