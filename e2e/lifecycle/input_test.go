//go:build linux

package lifecycle

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// Unlike root's, such a user's agent cannot look into a process that is not dumpable.
func TestAnOrdinaryUsersAgentFindsWhoWaitsForInput(t *testing.T) {
	needAnotherAccount(t)
	openDevices(t)
	p := harness.NewUser(t, harness.Process).Project(t, "app", nil)
	// The other account can only read the cache.
	p.Must(t, "setup")
	p.Must(t, "daemon", "stop")
	p.Host(t, fmt.Sprintf("chown -R %d:%[1]d %s", nobody, p.Dir)).Expect(t, 0)
	p.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}

	// The launchers of the first command and of its install are such processes, and so is the second command.
	p.Host(t, `printf 'a\nb\n' | { fend sh -c 'npm install --offline >/dev/null' && read x && echo $x
		fend python3 -c 'import ctypes, os; fd = os.dup(0); ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(os.read(fd, 1))'; }`).Prints(t, "a\nb'b'\n")
}
