//go:build linux

package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/history/historytest"
)

func (r *fixture) apply() {
	r.t.Helper()
	result, err := r.history.Apply(history.Selection{})
	if err != nil || len(result.Skipped) > 0 {
		r.t.Fatalf("apply: %v, skipped %+v", err, result.Skipped)
	}
}

func (r *fixture) undo() {
	r.t.Helper()
	result, _, err := r.history.Undo(history.Selection{}, false)
	if err != nil || len(result.Skipped) > 0 {
		r.t.Fatalf("undo: %v, skipped %+v", err, result.Skipped)
	}
}

func (r *fixture) hostIs(when, want string) {
	r.t.Helper()
	if difference := historytest.Difference(want, historytest.Describe(r.host)); difference != "" {
		r.t.Fatalf("%s:\n%s", when, difference)
	}
}

// Whatever is held, a command gets from the filter what it would from a bare folder.
func TestRandomChangesAreSeenAppliedAndUndoneExactly(t *testing.T) {
	seeds := uint64(12)
	if os.Getenv("FEND_TEST_ALL") != "" {
		seeds = 60
	}
	for seed := range seeds {
		var guard *control.Guard
		setup := historytest.Setup
		if seed%2 == 1 {
			guard, setup = install, setup+"rm d/.env" // which it could not read
		}
		script := historytest.Script(seed, 60) + historytest.Listing
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			bare := t.TempDir()
			printed, err := exec.Command("sh", "-c", `cd "$0"; `+setup+"\n"+script, bare).CombinedOutput()
			check(t, err)
			r := newFixture(t, setup)
			before := historytest.Describe(r.host)
			got := r.run(guard, script)
			if difference := historytest.Difference(string(printed), got.out); difference != "" {
				t.Fatalf("the command's own view:\n%s", difference)
			}
			if guard != nil {
				r.hostIs("after an install", before)
			}
			if got.held != "" {
				r.apply()
			}
			r.hostIs("after the command", historytest.Describe(bare))
			r.undo()
			r.hostIs("after the undo", before)
			r.undo()
			r.hostIs("after undoing that", historytest.Describe(bare))
		})
	}
}

func TestAHeldChangeReachesNoOtherCommand(t *testing.T) {
	r := newFixture(t, "mkdir src; echo mine | tee src/a b > /dev/null")
	_, end := r.admit(os.Getpid(), install)
	check(t, os.WriteFile(r.path("b"), []byte("planted\n"), 0o644))
	check(t, os.RemoveAll(r.path("src")))
	check(t, os.Mkdir(r.path("new"), 0o755))
	file, err := os.Open(r.path("b"))
	check(t, err)
	defer file.Close()
	for range 2 {
		r.prints(nil, `cat src/a; python3 -c 'import mmap; f = open("b"); print(mmap.mmap(f.fileno(), 0, prot=1)[:].decode(), end="")'; ls`, "mine\nmine\nb\nsrc\n")
		if _, err := os.Stat(r.path("src")); r.read("b") != "planted\n" || !os.IsNotExist(err) {
			t.Errorf("the install has lost its own view: %v", err)
		}
	}
	if _, held := end(); held != "modified:b added:new deleted:src deleted:src/a" {
		t.Errorf("held: %s", held)
	}
}

func TestWhatIsPutBackIsNotHeld(t *testing.T) {
	r := newFixture(t, "mkdir -p .vscode/a; echo 1 > .vscode/a/b; printf '_auth=key\nfund=false\n' > .npmrc")
	r.prints(install, "rm -r .vscode .npmrc; mkdir -p .vscode/a; echo 1 > .vscode/a/b; echo fund=false > .npmrc; touch x; rm x", "")
}

func TestAnEditOfAFileWithTokensIsAPatch(t *testing.T) {
	r := newFixture(t, "mkdir old; printf '_auth=key\nfund=false\n' | tee .npmrc > old/.npmrc")
	r.holds(nil, "sed -i s/false/true/ .npmrc; mv old new; cat .npmrc new/.npmrc", "fund=true\nfund=false\n", "modified:.npmrc added:new/.npmrc deleted:old deleted:old/.npmrc")
	r.apply()
	if got := r.onHost("cat .npmrc new/.npmrc"); got != "_auth=key\nfund=true\n_auth=key\nfund=false\n" {
		t.Errorf("the host has %q", got)
	}
}

func TestAHeldCopyOfASecretStaysUnreadable(t *testing.T) {
	r := newFixture(t, "echo key > .env; ln .env alias")
	for _, script := range []string{
		"echo x >> .env; cat .env", "chmod 600 .env; mv .env x; cat x", "echo x >> .env; ln .env x; cat x", "echo x >> alias; cat alias",
		"exec 3>> .env; rm .env; cat /dev/fd/3", "mv alias x; cat x",
	} {
		if got := r.run(install, script); got.ok || strings.Contains(got.out, "key") {
			t.Errorf("%s: %+v", script, got)
		}
	}
	r.holds(install, "echo own > .env; cat .env", "own\n", "modified:.env")
	r.prints(nil, "cat .env", "key\n")
}

func TestARunningCommandsChangesCanBeSettled(t *testing.T) {
	r := newFixture(t, "echo 0 | tee .envrc .profile > /dev/null; echo _auth=key > .npmrc")
	report, end := r.admit(os.Getpid(), nil)
	write := func(rel, text string) { check(t, os.WriteFile(r.path(rel), []byte(text), 0o644)) }
	settled := func(what, rel, want string) {
		eventually(t, what, func() bool { report(); return r.read(rel) == want })
	}
	write(".envrc", "1\n")
	write(".profile", "1\n")
	report()
	_, err := r.history.Discard(history.Selection{Paths: []history.Name{".profile"}})
	check(t, err)
	r.apply()
	r.onHost("echo edited >> .envrc; echo fund=false >> .npmrc")
	settled("it sees the user's edit of what was applied", ".envrc", "1\nedited\n")
	settled("it sees the host's file in place of what was discarded", ".profile", "0\n")
	settled("its copy without tokens follows the host's file", ".npmrc", "fund=false\n")

	write(".envrc", "2\n")
	report()
	_, err = r.history.Show("")
	check(t, err)
	write(".envrc", "evil\n")
	report()
	if _, err := r.history.Apply(history.Selection{}); err == nil {
		t.Error("what changed after it was shown was applied")
	}
	if _, held := end(); held != "modified:.envrc" || r.onHost("cat .envrc") != "1\nedited\n" {
		t.Errorf("held: %s", held)
	}
}

func TestUndoLeavesTheUsersOwnSavesAlone(t *testing.T) {
	r := newFixture(t, "for f in after before between untouched; do echo original > $f; done")
	_, end := r.admit(os.Getpid(), nil)
	write := func(rel string) { check(t, os.WriteFile(r.path(rel), []byte("the command's\n"), 0o644)) }
	write("after")
	write("between")
	r.onHost("for f in after before between untouched; do echo user > $f; done")
	write("before")
	write("between")
	end()
	result, _, err := r.history.Undo(history.Selection{}, false)
	check(t, err)
	if got := r.onHost("cat after before between untouched"); got != strings.Repeat("user\n", 4) || len(result.Skipped) != 2 {
		t.Errorf("the host has %q, and %+v were named", got, result.Skipped)
	}
}

func TestUndoTakesDependenciesBackWithTheirFolder(t *testing.T) {
	r := newFixture(t, "mkdir -p a/node_modules/p src; echo 1 | tee a/node_modules/p/f src/f src/g > /dev/null; ln src/g src/h")
	r.prints(nil, "mv a b; mv b c; mv src c/node_modules/hidden; rm -r c/node_modules/hidden", "")
	r.undo()
	if got := r.onHost("ls; cat a/node_modules/p/f src/f; stat -c %h src/g"); got != "a\nsrc\n1\n1\n2\n" {
		t.Errorf("the host has %q", got)
	}
}

func TestACommandThatWritesNothingLeavesNoRecord(t *testing.T) {
	r := newFixture(t, "mkdir node_modules; echo 1 | tee f .npmrc > /dev/null")
	r.prints(nil, "cat f .npmrc; : <> f; touch node_modules/x", "1\n1\n")
	if entries, _ := os.ReadDir(r.history.Dir); len(entries) > 0 {
		t.Errorf("the store has %v", entries)
	}
}

func TestNoTrickHidesAChangeFromUndo(t *testing.T) {
	r := newFixture(t, "echo mine > a")
	for _, script := range []string{
		"touch -r a time; echo EVIL > a; touch -r time a; rm time", "ln a b; echo gone > b; rm b", "ln a b; mv b c; echo gone >> c; chmod 600 c; rm c",
		"mkdir .cache; ln a .cache/b; echo gone > .cache/b; echo gone > a",
	} {
		r.prints(nil, script, "")
		r.undo()
		if got := r.onHost("cat a; stat -c %a a"); got != "mine\n644\n" {
			t.Errorf("after %s, the host has %q", script, got)
		}
	}
}

func TestAnOpenFileFollowsItsMovesInAndOutOfTheOverlay(t *testing.T) {
	r := newFixture(t, "")
	r.prints(nil, "exec 3>> f; echo a >&3; mv f .envrc; echo b >&3; mv .envrc f; echo c >&3; cat f", "a\nb\nc\n")
}

func TestFilesSavedAheadAreUndoneOnlyIfTheCommandChangedThem(t *testing.T) {
	r := newFixture(t, "mkdir d; for i in $(seq 100 199); do echo original > d/$i; done")
	report, end := r.admit(os.Getpid(), nil)
	for i := 100; i < 130; i++ {
		check(t, os.WriteFile(r.path(fmt.Sprint("d/", i)), []byte("the command's\n"), 0o644))
	}
	eventually(t, "some are saved ahead", func() bool {
		report()
		set, err := r.history.Show("")
		check(t, err)
		pack, _ := filepath.Glob(filepath.Join(r.history.Dir, "*"+set.ID, "pack"))
		content, _ := os.ReadFile(pack[0])
		return strings.Count(string(content), "original") > 30
	})
	r.onHost("for i in $(seq 130 199); do echo user > d/$i; done")
	for i := 130; i < 160; i++ {
		check(t, os.Remove(r.path(fmt.Sprint("d/", i))))
	}
	end()
	r.undo()
	if got := r.onHost("cat d/* | uniq -c | xargs"); got != "30 original 70 user\n" {
		t.Errorf("the host has %q", got)
	}
}

// A held file that is still unchanged is dropped at each report, which may come at any point of an open.
func TestAReportFailsNoOpenOfAHeldFile(t *testing.T) {
	r := newFixture(t, "echo 0 > .envrc")
	report, end := r.admit(os.Getpid(), nil)
	var done atomic.Bool
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for !done.Load() {
			report()
		}
	})
	for range 2000 {
		fd, err := unix.Open(r.path(".envrc"), unix.O_WRONLY|unix.O_APPEND|unix.O_CLOEXEC, 0)
		if err != nil {
			t.Error(err)
			break
		}
		closeFD(fd)
	}
	done.Store(true)
	reporting.Wait()
	if _, held := end(); held != "" {
		t.Errorf("held: %s", held)
	}
}

func TestTheHostHasAHeldChangeOnceItIsSynced(t *testing.T) {
	for name, script := range map[string]string{
		"a file":   "echo kept > .envrc; sync .envrc",
		"its data": "echo kept > .envrc; sync -d .envrc",
		"a rename": "echo kept > new; sync new; mv new .envrc; sync .",
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, "true")
			cmd := exec.Command("sh", "-ec", `read _; cd "$0"; `+script, r.mount)
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
			start, err := cmd.StdinPipe()
			check(t, err)
			check(t, cmd.Start())
			_, end := r.admit(cmd.Process.Pid, nil)
			defer end()
			fmt.Fprintln(start)
			check(t, cmd.Wait())
			// The command has not sent its last report, as if its sandbox had been killed.
			r.apply()
			if got := r.onHost("cat .envrc"); got != "kept\n" {
				t.Errorf("the host has %q", got)
			}
		})
	}
}
