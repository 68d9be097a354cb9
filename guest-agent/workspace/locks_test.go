//go:build linux

package workspace

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api/guest/control"
	hostlocks "github.com/fend-dev/fend/files/locks"
)

// connectLocks has the host's real server take the filter's locks.
func (r *fixture) connectLocks(opts Options) {
	near, far := net.Pipe()
	go control.Serve(far, control.UnimplementedAgentServer{}, control.UnimplementedPortsServer{}, func(registrar grpc.ServiceRegistrar) { //nolint:errcheck // it ends with the pipe
		control.RegisterLocksServer(registrar, lockService{Workspace: r.Workspace})
	})
	conn, err := control.Connect(r.t.Context(), near)
	check(r.t, err)
	gitDir := ""
	if opts.Worktree != "" {
		gitDir = r.git.store.pathOf(opts.Git.Root)
	}
	server := hostlocks.Serve(r.t.Context(), conn.Services, r.host, gitDir)
	r.dropLocks = func() {
		conn.Close()
		server.Close()
	}
	r.t.Cleanup(r.dropLocks)
}

type lockService struct {
	control.UnimplementedLocksServer
	*Workspace
}

func (s lockService) Requests(stream control.Locks_RequestsServer) error { return s.ServeLocks(stream) }

func openFile(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.Open(path)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func tryFlock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

func TestALockIsOnTheOpenFileWhateverHasItsName(t *testing.T) {
	r := newFixture(t, "touch moved replaced lost").join()
	moved, replaced, lost := openFile(t, r.path("moved")), openFile(t, r.path("replaced")), openFile(t, r.path("lost"))
	check(t, os.Rename(r.path("moved"), r.path("here")))
	r.onHost("touch new; mv new replaced; mv lost elsewhere; touch lost")

	check(t, tryFlock(moved))
	check(t, tryFlock(replaced))
	if err := tryFlock(lost); err != unix.ENOLCK { //nolint:errorlint // straight from the system call
		t.Errorf("a lock that cannot reach the host's file: %v", err)
	}
	if got := r.onHost("for f in here replaced lost; do flock -n $f echo free || echo held; done"); got != "held\nfree\nfree\n" {
		t.Errorf("on the host: %q", got)
	}
}

func TestAHeldFileIsLockedWithinItsCommand(t *testing.T) {
	r := newFixture(t, "echo old > .envrc")
	check(t, tryFlock(openFile(t, filepath.Join(r.host, ".envrc"))))
	r.holds(nil, `try() { flock -n .envrc echo free || echo held; }; try; echo new > .envrc; try; exec 9<.envrc; flock 9; try`,
		"held\nfree\nheld\n", "modified:.envrc")
}

func TestALockDropsWhatAShareHasCached(t *testing.T) {
	r := cachingFixture(t, "touch lock; echo old | tee open replaced").join()
	lock, open := openFile(t, r.path("lock")), openFile(t, r.path("open"))
	look := func() string {
		content := make([]byte, 16)
		n, _ := open.ReadAt(content, 0)
		replaced, _ := os.ReadFile(r.path("replaced"))
		created, _ := os.ReadFile(r.path("created"))
		return string(content[:n]) + string(replaced) + string(created)
	}
	look()
	r.onHost("echo newer | tee open created tmp; mv tmp replaced")
	const fresh = "newer\nnewer\nnewer\n"
	if look() == fresh {
		t.Fatal("the share caches nothing")
	}
	check(t, tryFlock(lock))
	if got := look(); got != fresh {
		t.Errorf("with the lock: %q", got)
	}
}

func TestLocksFailOnceTheHostIsOutOfReach(t *testing.T) {
	r := newFixture(t, "touch f")
	r.prints(nil, "flock f echo locked", "locked\n")
	r.dropLocks()
	r.prints(nil, "flock f echo locked 2>/dev/null || echo failed", "failed\n")
}

func TestTheHelpersAppendsFollowTheOpenFile(t *testing.T) {
	r := cachingFixture(t, "echo a > log; mkdir d; touch d/.envrc")
	r.prints(nil, "exec 3>>log; echo b >&3; mv log old; echo c >&3; cat old", "a\nb\nc\n")
	r.prints(nil, "exec 3>>gone 4<gone; rm gone; echo a >&3; cat <&4", "a\n")
	// A folder with a protected file moves by copying.
	r.holds(nil, "exec 3>>d/log; echo a >&3; mv d e; echo b >&3; cat e/log", "a\nb\n", "deleted:d deleted:d/.envrc added:e/.envrc")
}
