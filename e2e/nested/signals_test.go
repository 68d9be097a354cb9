//go:build linux

package nested_test

import (
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// locked holds a lock in a cache, by which another command can tell that the install still runs.
const locked = `./npm install 'exec 9>~/.npm/lock; flock 9; echo started; sleep 1000'`

func TestAnInstallEndsWithItsCaller(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	free := func() int { return p.sh(t, "flock -n ~/.npm/lock true").Status }

	p.sh(t, `mkfifo /tmp/f; `+locked+` >/tmp/f & read </tmp/f; flock -n ~/.npm/lock true; echo $?; kill -KILL $!; flock ~/.npm/lock echo free`).Prints(t, "1\nfree\n")
	p.sh(t, locked+` >/tmp/f & read </tmp/f`).Expect(t, 0)
	harness.Equal(t, "the lock after its command", free(), 0)

	job := p.Start(t, "bash", "-c", locked+"; echo went on").Await(t, "started")
	job.Signal(t, syscall.SIGINT)
	harness.Lacks(t, job.Wait(t).Expect(t, 130).Stdout, "went on")
	harness.Equal(t, "the lock after Ctrl-C", free(), 0)
}

func TestJobControlInAShell(t *testing.T) {
	p := newProject(t, harness.Process, harness.Files{
		"job": `trap 'echo caught $((1+1)); exit 3' INT; trap 'echo continued $((1+1))' CONT; test -t 1 && echo terminal $((1+1))
			while :; do read -r line && echo "read <$line>"; done`,
	})
	term := p.Terminal(t)
	term.Run(t, "fend env PS1=guest: bash --norc")
	term.Expect(t, "guest:")
	term.Type(t, "./npm install '. ./job'\r")
	term.Expect(t, "terminal 2")
	term.Type(t, "one\r")
	term.Expect(t, "read <one>")
	term.Type(t, "\x1a")
	term.Expect(t, `Stopped +\./npm`)
	term.Expect(t, "guest:")
	term.Type(t, "fg\r")
	term.Expect(t, `\./npm install`)
	term.Type(t, "two\r")
	term.Expect(t, "read <two>")
	term.Type(t, "\x03")
	term.Expect(t, "caught 2")
	term.Expect(t, "guest:")
	harness.Contains(t, term.Screen(), "continued 2")
	term.Type(t, "exit\r")
	term.ExpectStatus(t, "3")
}
