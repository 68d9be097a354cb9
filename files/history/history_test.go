package history

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/history/historytest"
	"github.com/fend-dev/fend/files/protect"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type plainRules struct{}

func (plainRules) Reason(*Entry) string          { return "a reason" }
func (plainRules) Tokens(Name) protect.TokenFile { return 0 }

// A testProject is a project for which the test acts as the sandbox.
type testProject struct {
	*Store
	t *testing.T
}

func newTestProject(t *testing.T) testProject {
	s := testProject{new(Keeper).Open(Project{
		Tree: Tree{Root: t.TempDir()}, Dir: t.TempDir(), Limit: 1 << 20, Retention: time.Hour, Head: func() string { return "" },
	}), t}
	t.Cleanup(func() { check(t, s.Remove()) })
	return s
}

// restarted returns the store as the next helper finds it.
func (s testProject) restarted() testProject {
	s.Lock()
	defer s.Unlock()
	return testProject{new(Keeper).Open(s.Project), s.t}
}

func (s testProject) path(name string) string { return filepath.Join(s.Root, name) }

func (s testProject) write(name, content string) {
	check(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	check(s.t, os.WriteFile(s.path(name), []byte(content), 0o644))
}

func (s testProject) has(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(s.path(name)); string(got) != want {
		s.t.Errorf("%s has %.40q (%v), want %.40q", name, got, err, want)
	}
}

func (s testProject) send(c *Recording, batch *control.ChangeBatch) *control.BatchAnswer {
	s.t.Helper()
	answer, err := c.Accept(batch)
	check(s.t, err)
	return answer
}

// change does what the filter does for a write that lands.
func (s testProject) change(c *Recording, name, content string) {
	s.send(c, &control.ChangeBatch{Save: [][]byte{[]byte(name)}})
	s.write(name, content)
	now := s.version(Name(name))
	s.send(c, &control.ChangeBatch{Written: []*control.FileState{{Path: []byte(name), Mode: now.Mode, Size: now.Size, Modified: now.Modified}}})
}

func heldFileOf(name string, mode uint32, content string) *control.ChangeBatch {
	return &control.ChangeBatch{Hold: [][]byte{[]byte(name)}, Held: []*control.HeldFile{{
		State: &control.FileState{Path: []byte(name), Mode: mode, Size: int64(len(content))}, Data: []byte(content),
	}}}
}

const plainFile = unix.S_IFREG | 0o644

func (s testProject) ids() (ids []string) {
	check(s.t, s.List(func(set *Set) error { ids = append(ids, set.Command); return nil }))
	return ids
}

func TestNoBatchNamesAnythingOutsideTheProject(t *testing.T) {
	c := newTestProject(t).Begin("test", plainRules{}, nil)
	for _, name := range []string{"", "..", "../x", "/etc/passwd", "a/../../x", "a//b", "a/", "a\x00b", strings.Repeat("a/", maxPath)} {
		for _, batch := range []*control.ChangeBatch{
			{Save: [][]byte{[]byte(name)}}, heldFileOf(name, plainFile, ""), {Written: []*control.FileState{{Path: []byte(name)}}},
			{Moved: []*control.Move{{From: []byte("a"), To: []byte(name)}}},
		} {
			if _, err := c.Accept(batch); err == nil {
				t.Errorf("accepted %v", batch)
			}
		}
	}
	for _, batch := range []*control.ChangeBatch{heldFileOf(".", 0, ""), heldFileOf("a", unix.S_IFCHR, ""), heldFileOf("a", unix.S_IFLNK, strings.Repeat("a", maxPath+1))} {
		if _, err := c.Accept(batch); err == nil {
			t.Errorf("accepted %.80v", batch)
		}
	}
	if _, err := c.Accept(heldFileOf("a\n\xff", plainFile, "")); err != nil {
		t.Errorf("an odd name inside: %v", err)
	}
}

func TestNothingIsReadOrWrittenThroughASymlink(t *testing.T) {
	s, outside := newTestProject(t), t.TempDir()
	check(t, os.WriteFile(outside+"/key", []byte("canary"), 0o644))
	s.write("hooks/kept", "")
	check(t, errors.Join(os.Symlink(outside, s.path("out")), os.Symlink("hooks", s.path("in")), os.Symlink(outside+"/key", s.path("link"))))
	before := historytest.Describe(outside)
	c := s.Begin("test", plainRules{}, nil)
	s.send(c, &control.ChangeBatch{Save: [][]byte{[]byte("out/key"), []byte("link")}})
	for _, batch := range []*control.ChangeBatch{
		heldFileOf("out/key", plainFile, "x"), heldFileOf("in/new", plainFile, "x"), heldFileOf("link", plainFile|unix.S_ISUID, "x"),
		heldFileOf("own", unix.S_IFLNK, "hooks"), heldFileOf("own/new", plainFile, "x"), heldFileOf("hooks/direct", plainFile, "x"),
	} {
		s.send(c, batch)
	}
	c.End(false)
	result, err := s.Apply(Selection{})
	check(t, err)
	entries, _ := os.ReadDir(s.path("hooks"))
	if len(result.Skipped) != 3 || len(entries) != 2 || historytest.Describe(outside) != before || s.version("link").Mode != plainFile {
		t.Errorf("skipped %+v, and hooks has %v", result.Skipped, entries)
	}
	if pack, _ := os.ReadFile(filepath.Join(s.folders()[0], packFile)); strings.Contains(string(pack), "canary") {
		t.Error("the store has a file from outside")
	}
}

func TestHalfAHeldFileIsNeverApplied(t *testing.T) {
	s := newTestProject(t)
	c := s.Begin("test", plainRules{}, nil)
	for name, size := range map[string]int64{"short": 10, "long": 2, "huge": 1 << 60} {
		batch := heldFileOf(name, plainFile, "12345")
		batch.Held[0].State.Size = size
		if full := s.send(c, batch).GetFull(); full != (name != "short") {
			t.Errorf("%s: full is %v", name, full)
		}
	}
	if outcome := c.End(false); len(outcome.Held()) > 0 || !outcome.LostHeld {
		t.Errorf("got %+v", outcome)
	}
}

func TestAKilledHelpersRecordOpensWhole(t *testing.T) {
	s := newTestProject(t)
	const odd = "caf\xe9 \"\n"
	s.write("reported", "old")
	s.write("unreported", "old")
	c := s.Begin("test", plainRules{}, nil)
	s.change(c, "reported", "new")
	s.send(c, heldFileOf(odd, plainFile, strings.Repeat("h", maxPacked+1)))
	s.send(c, &control.ChangeBatch{Save: [][]byte{[]byte("unreported")}})
	s.write("unreported", "newer")
	_, err := c.record.journal.WriteString(`{"entry": {"n": 1, "pa`)
	check(t, err)

	s = s.restarted()
	_, _, err = s.Undo(Selection{}, false)
	check(t, err)
	s.has("reported", "old")
	s.has("unreported", "old")
	// Some file systems take no such name, but the record must.
	set, err := s.restarted().Show("")
	check(t, err)
	if content, err := set.Read(odd, set.Held()[0].After); set.Held()[0].Path != odd || len(content) != maxPacked+1 {
		t.Errorf("held: %+v, %v", set.Held(), err)
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	s := newTestProject(t)
	dir := filepath.Join(s.Dir, "00000000000000000001-abcd")
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, journalFile), []byte(`{"header": {"format": 3, "time": 7}}`+"\n"), 0o600))
	before := historytest.Describe(s.Dir)
	_, _, err := s.Undo(Selection{}, false)
	later := time.Now().Add(48 * time.Hour)
	check(t, errors.Join(s.Expire(later), s.prune(later)))
	if !errors.Is(err, errNewer) || historytest.Describe(s.Dir) != before {
		t.Errorf("got %v", err)
	}
}

func TestTheOldestGoFirstAndHeldChangesNever(t *testing.T) {
	s := newTestProject(t)
	c := s.Begin("held", plainRules{}, nil)
	s.send(c, heldFileOf(".envrc", plainFile, "x"))
	c.End(false)
	for i := range 4 {
		s.write("big", strings.Repeat(fmt.Sprint(i), 400<<10))
		c := s.Begin(fmt.Sprint(i), plainRules{}, nil)
		s.change(c, "big", "")
		c.End(false)
	}
	if got := s.restarted().ids(); fmt.Sprint(got) != "[3 2 held]" {
		t.Errorf("past the size: %v", got)
	}
	check(t, s.Expire(time.Now()))
	if got := s.ids(); len(got) != 3 {
		t.Errorf("within the retention: %v", got)
	}
	check(t, s.Expire(time.Now().Add(2*time.Hour)))
	if got := s.ids(); fmt.Sprint(got) != "[held]" {
		t.Errorf("past the retention: %v", got)
	}
}

func TestAFloodFromAnInstallPushesOutNothingOfItsParents(t *testing.T) {
	s := newTestProject(t)
	earlier := s.Begin("earlier", plainRules{}, nil)
	s.send(earlier, heldFileOf(".envrc", plainFile, "x"))
	earlier.End(false)
	s.write("first", strings.Repeat("a", 100<<10))
	parent := s.Begin("parent", plainRules{}, nil)
	s.change(parent, "first", "")
	for i := range 3 {
		s.write("big", strings.Repeat("b", 900<<10))
		install := s.Begin(fmt.Sprint("install", i), plainRules{}, parent)
		s.change(install, "big", "")
		s.send(install, heldFileOf(fmt.Sprint("flood", i), plainFile, strings.Repeat("c", 900<<10)))
		if outcome := install.End(false); (outcome.Incomplete != "") != (i > 0) || outcome.LostHeld != (i > 0) {
			t.Errorf("install %d: %q, %v", i, outcome.Incomplete, outcome.LostHeld)
		}
	}
	parent.End(false)
	if got := s.ids(); fmt.Sprint(got[len(got)-2:]) != "[parent earlier]" {
		t.Errorf("left: %v", got)
	}
}

func TestAFileThatWasOnlyTouchedSinceIsUndone(t *testing.T) {
	s := newTestProject(t)
	s.write("touched", "old")
	s.write("edited", "old")
	c := s.Begin("test", plainRules{}, nil)
	s.change(c, "touched", "new")
	s.change(c, "edited", "new")
	c.End(false)
	s = s.restarted()
	s.write("edited", "own")
	later := time.Now().Add(time.Minute)
	check(t, errors.Join(os.Chtimes(s.path("touched"), later, later), os.Chtimes(s.path("edited"), later, later)))
	_, _, err := s.Undo(Selection{}, false)
	check(t, err)
	s.has("touched", "old")
	s.has("edited", "own")
}

func TestAStoreThatCannotBeWrittenStopsNoCommand(t *testing.T) {
	s := newTestProject(t)
	s.write("f", "old")
	blocked := filepath.Join(s.Dir, "file")
	check(t, os.WriteFile(blocked, nil, 0o600))
	project := s.Project
	project.Dir = filepath.Join(blocked, "changes")
	c := new(Keeper).Open(project).Begin("test", plainRules{}, nil)
	s.change(c, "f", "new")
	if outcome := c.End(false); outcome.Incomplete == "" {
		t.Errorf("got %+v", outcome)
	}
}

func TestALongCommandsRecordStaysSmall(t *testing.T) {
	s := newTestProject(t)
	c := s.Begin("test", plainRules{}, nil)
	s.change(c, "log", "kept")
	for i := range 15_000 {
		name := fmt.Append(nil, "tmp", i)
		s.send(c, &control.ChangeBatch{Written: []*control.FileState{{Path: name, Mode: plainFile, Created: true}, {Path: name}}})
	}
	if len(c.record.entries) != 1 || c.record.lines > 11_000 || len(s.restarted().ids()) != 1 {
		t.Errorf("%d entries in %d lines", len(c.record.entries), c.record.lines)
	}
}

func TestADatabaseIsUndoneWholeOrNotAtAll(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(testProject)
		want      string
	}{
		"nothing":            {func(testProject) {}, "old"},
		"a write to its log": {func(s testProject) { s.write("db-wal", "more rows") }, "new"},
		"somebody's journal": {func(s testProject) { s.write("db-journal", "rows") }, "new"},
		"a program has it open": {func(s testProject) {
			// In a process of its own, since any close of the file here would end the lock.
			program := exec.Command("python3", "-uc", "import fcntl, sys; f = open(sys.argv[1]); fcntl.lockf(f, fcntl.LOCK_SH, 1); print(); input()", s.path("db"))
			input, _ := program.StdinPipe()
			output, _ := program.StdoutPipe()
			check(t, program.Start())
			t.Cleanup(func() { input.Close(); _ = program.Wait() })
			_, err := output.Read(make([]byte, 1))
			check(t, err)
		}, "new"},
	} {
		s := newTestProject(t)
		s.write("db", "old")
		command := s.Begin(name, plainRules{}, nil)
		s.change(command, "db", "new")
		s.change(command, "db-wal", "rows")
		command.End(false)
		s = s.restarted()
		c.meanwhile(s)
		_, _, err := s.Undo(Selection{}, false)
		check(t, err)
		if s.has("db", c.want); s.version("db-wal").Exists() != (c.want == "new") {
			t.Errorf("after %s, the database and its log differ", name)
		}
	}
}

func TestAnEditLongBeforeAKillStaysTheUsers(t *testing.T) {
	for ago, want := range map[time.Duration]string{0: "old", time.Hour: "edited"} {
		s := newTestProject(t)
		s.write("f", "old")
		c := s.Begin("test", plainRules{}, nil)
		s.change(c, "f", "new")
		s.write("f", "edited")
		s.recoverEnd(c.record, time.Now().Add(-ago), time.Now().Add(ago))
		c.End(false)
		_, _, err := s.Undo(Selection{}, false)
		check(t, err)
		s.has("f", want)
	}
}
