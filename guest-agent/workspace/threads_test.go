//go:build linux

package workspace

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnIDThatIsUsedAgainIsLookedUpAgain(t *testing.T) {
	proc, err := unix.Open("/proc", pathFlags, 0)
	check(t, err)
	defer closeFD(proc)
	earlier := exec.Command("cat")
	input, err := earlier.StdinPipe()
	check(t, err)
	check(t, earlier.Start())
	pidfd, err := unix.PidfdOpen(earlier.Process.Pid, 0)
	check(t, err)

	all, id := threads{proc: proc}, uint32(os.Getpid())
	all.remember(thread{id, pidfd, "the earlier thread's"})
	if got, _ := all.namespace(id); got != "the earlier thread's" {
		t.Errorf("while it exists: %q", got)
	}
	check(t, input.Close())
	check(t, earlier.Wait())
	want, err := os.Readlink("/proc/self/ns/pid")
	check(t, err)
	if got, _ := all.namespace(id); got != want {
		t.Errorf("once it is gone: %q, want %q", got, want)
	}
}
