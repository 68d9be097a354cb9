//go:build linux

package locks

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/ranges"
	"github.com/fend-dev/fend/internal/facts"
)

const (
	unlocked, shared, exclusive    = control.FileLock_UNLOCKED, control.FileLock_SHARED, control.FileLock_EXCLUSIVE
	forRanges, forFlock, forAppend = control.OpenHostFile_RANGES, control.OpenHostFile_FLOCK, control.OpenHostFile_APPEND
	done, busy, failed             = control.LockAnswer_DONE, control.LockAnswer_BUSY, control.LockAnswer_FAILED
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// A sandbox makes requests of a server.
type sandbox struct {
	*Server
	t *testing.T
}

func newSandbox(t *testing.T, files map[string]string) sandbox {
	s := sandbox{newServer(t.TempDir(), t.TempDir()), t}
	t.Cleanup(s.release)
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(s.project, name), []byte(content), 0o644))
	}
	return s
}

func (s sandbox) tryOpen(path string, purpose control.OpenHostFile_Purpose) *control.LockAnswer {
	return s.answer(&control.LockRequest{Request: &control.LockRequest_Open{Open: &control.OpenHostFile{Path: []byte(path), Purpose: purpose}}})
}

func (s sandbox) open(path string, purpose control.OpenHostFile_Purpose) uint64 {
	s.t.Helper()
	answer := s.tryOpen(path, purpose)
	equal(s.t, "opening "+path, answer.GetResult(), done)
	return answer.GetFile()
}

func (s sandbox) set(file uint64, mode control.FileLock_Mode, start, end int64) *control.LockAnswer {
	return s.answer(&control.LockRequest{
		File: file, CommandId: "c", Request: &control.LockRequest_Set{Set: &control.FileLock{Mode: mode, Start: start, End: end}},
	})
}

func (s sandbox) append(file uint64, text string) *control.LockAnswer {
	return s.answer(&control.LockRequest{File: file, Request: &control.LockRequest_Append{Append: []byte(text)}})
}

func (s sandbox) close(file uint64) {
	s.answer(&control.LockRequest{File: file, Request: &control.LockRequest_Close{Close: true}})
}

// onHost opens a file as another program would.
func (s sandbox) onHost(name string) *os.File {
	f, err := os.OpenFile(filepath.Join(s.project, name), os.O_RDWR|os.O_APPEND, 0)
	check(s.t, err)
	s.t.Cleanup(func() { f.Close() })
	return f
}

func gets(f *os.File, kind int16, start, end int64) bool {
	return unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: end - start + 1}) == nil
}

func TestRangesConflictWithThoseOfTheHostsPrograms(t *testing.T) {
	s := newSandbox(t, map[string]string{"f": ""})
	file, host := s.open("f", forRanges), s.onHost("f")
	equal(t, "in use, unlocked", InUse(host), false)
	equal(t, "the host's lock", gets(host, unix.F_RDLCK, 10, 19), true)
	equal(t, "exclusive over it", s.set(file, exclusive, 19, 30).GetResult(), busy)
	equal(t, "shared over it", s.set(file, shared, 15, 19).GetResult(), done)
	equal(t, "exclusive beside it", s.set(file, exclusive, 20, math.MaxInt64).GetResult(), done)
	equal(t, "the host, far past the end", gets(host, unix.F_RDLCK, 1<<40, 1<<40), false)

	equal(t, "in use, locked", InUse(host), true)

	found := s.answer(&control.LockRequest{File: file, Request: &control.LockRequest_Test{Test: &control.FileLock{Mode: exclusive, End: 99}}}).GetConflict()
	equal(t, "the conflict", fmt.Sprint(found.GetMode(), found.GetStart(), found.GetEnd()), "SHARED 10 19")

	s.set(file, unlocked, 25, 25)
	equal(t, "the host, in the gap", gets(host, unix.F_WRLCK, 25, 25), true)
	equal(t, "the host, beside the gap", gets(host, unix.F_WRLCK, 26, 26), false)
	s.close(file)
	equal(t, "the host, after the close", gets(host, unix.F_WRLCK, 0, 99), true)
}

func TestFlockHoldsUntilTheSandboxEnds(t *testing.T) {
	s := newSandbox(t, map[string]string{"f": ""})
	file, host := s.open("f", forFlock), int(s.onHost("f").Fd())
	check(t, unix.Flock(host, unix.LOCK_SH))
	equal(t, "exclusive", s.set(file, exclusive, 0, 0).GetResult(), busy)
	equal(t, "shared", s.set(file, shared, 0, 0).GetResult(), done)
	equal(t, "the host's exclusive lock", unix.Flock(host, unix.LOCK_EX|unix.LOCK_NB), error(unix.EAGAIN))
	s.release()
	check(t, unix.Flock(host, unix.LOCK_EX|unix.LOCK_NB))
}

func TestAppendsGoToTheEndOfTheFileThatWasOpened(t *testing.T) {
	s := newSandbox(t, map[string]string{"log": "a"})
	file := s.open("log", forAppend)
	_, err := s.onHost("log").WriteString("b")
	check(t, err)
	check(t, os.Rename(filepath.Join(s.project, "log"), filepath.Join(s.project, "log.1")))
	equal(t, "written", s.append(file, "cd").GetWritten(), 2)
	equal(t, "an append to a file that is open for locks", s.append(s.open("log.1", forRanges), "x").GetResult(), failed)
	content, err := os.ReadFile(filepath.Join(s.project, "log.1"))
	check(t, err)
	equal(t, "contents", string(content), "abcd")
}

func TestOnlyRegularFilesOfTheSharesAreOpened(t *testing.T) {
	s := newSandbox(t, map[string]string{"f": "", "\xff": ""})
	outside := t.TempDir()
	check(t, os.WriteFile(filepath.Join(outside, "f"), nil, 0o644))
	check(t, os.WriteFile(filepath.Join(s.gitDir, "index"), nil, 0o644))
	check(t, os.Symlink(outside, filepath.Join(s.project, "out")))
	check(t, os.Symlink("f", filepath.Join(s.project, "link")))
	check(t, os.Mkdir(filepath.Join(s.project, "dir"), 0o755))
	check(t, unix.Mkfifo(filepath.Join(s.project, "fifo"), 0o644))
	up := "../" + filepath.Base(outside) + "/f"
	for _, purpose := range []control.OpenHostFile_Purpose{forRanges, forFlock, forAppend} {
		for _, path := range []string{"f", "\xff", ".git/index"} {
			s.open(path, purpose)
		}
		for _, path := range []string{"", ".", "dir", "fifo", "link", "out/f", up, ".git/" + up, outside + "/f", "missing", "f\x00"} {
			equal(t, fmt.Sprintf("%v of %q", purpose, path), s.tryOpen(path, purpose).GetResult(), failed)
		}
	}
	equal(t, "an unknown purpose", s.tryOpen("f", 9).GetResult(), failed)
}

func TestWhatASandboxHoldsIsBounded(t *testing.T) {
	s := newSandbox(t, map[string]string{"f": ""})
	file := s.open("f", forRanges)
	equal(t, "a negative start", s.set(file, shared, -1, 5).GetResult(), failed)
	equal(t, "an end before the start", s.set(file, shared, 5, 3).GetResult(), failed)
	equal(t, "an unknown file", s.set(file+1, shared, 0, 0).GetResult(), failed)
	for at := range int64(ranges.MaxLocks) {
		equal(t, "a range", s.set(file, shared, 4*at, 4*at+2).GetResult(), done)
	}
	equal(t, "one more range", s.set(file, shared, 1<<20, 1<<20).GetResult(), failed)
	equal(t, "one more by a split", s.set(file, unlocked, 1, 1).GetResult(), failed)

	for range maxFiles - 1 {
		s.open("f", forFlock)
	}
	equal(t, "one more file", s.tryOpen("f", forFlock).GetResult(), failed)
	s.close(file)
	s.open("f", forFlock)
}

func TestOnlyOneSideOpensADatabaseThatSharesMemory(t *testing.T) {
	const rollback, wal = sqliteMagic + "\x10\x00\x01\x01", sqliteMagic + "\x10\x00\x02\x02"
	for _, c := range []struct {
		name, content string
		start, end    int64
		notice        string
	}{
		{"wal.db", wal, sqliteReadersStart, sqliteReadersEnd, "wal.db is locked"},
		{"logged.db", "encrypted", sqliteReadersStart, sqliteReadersEnd, "logged.db is locked"},
		{"x.db-shm", "", sqliteIndexByte, sqliteIndexByte, "x.db is locked"},
		{"lock.mdb", "\xde\xc0\xef\xbe", 0, 0, "LMDB"},
		{"rollback.db", rollback, sqliteReadersStart, sqliteReadersEnd, ""},
		{"plain", "", sqliteIndexByte, sqliteIndexByte, ""},
		{"plain", "text", 0, 0, ""},
	} {
		s := newSandbox(t, map[string]string{c.name: c.content, "logged.db-wal": ""})
		var told []string
		leave := s.Join("c", func(notices ...facts.Fact) { told = append(told, notices[0].Message().Text) })
		file, host, shares := s.open(c.name, forRanges), s.onHost(c.name), c.notice != ""

		equal(t, c.name+": the host, first", gets(host, unix.F_RDLCK, c.start, c.end), true)
		for range 2 {
			equal(t, c.name+": the sandbox is refused", s.set(file, shared, c.start, c.end).GetResult() == busy, shares)
		}
		equal(t, c.name+": the sandbox is left with no lock", gets(host, unix.F_WRLCK, c.start, c.end), shares)
		gets(host, unix.F_UNLCK, c.start, c.end)

		equal(t, c.name+": the sandbox, first, has all of it", s.set(file, shared, c.start, c.end).GetWholeFile(), shares)
		equal(t, c.name+": the host is refused", !gets(host, unix.F_RDLCK, c.start, c.end), shares)
		s.set(file, unlocked, 0, math.MaxInt64)
		equal(t, c.name+": the host, afterwards", gets(host, unix.F_WRLCK, c.start, c.end), true)
		leave()
		if said := len(told) == 1 && strings.Contains(told[0], c.notice); said != shares {
			t.Errorf("%s: told %q", c.name, told)
		}
	}
}

func TestOnlyADatabaseThatStaysOpenIsMentioned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSandbox(t, map[string]string{"brief-shm": "", "long\x1b-shm": ""})
		var told []string
		leave := s.Join("c", func(notices ...facts.Fact) { told = append(told, notices[0].Message().Text) })
		brief, long := s.open("brief-shm", forRanges), s.open("long\x1b-shm", forRanges)
		s.set(brief, shared, sqliteIndexByte, sqliteIndexByte)
		s.set(long, shared, sqliteIndexByte, sqliteIndexByte)
		time.Sleep(remindAfter / 2)
		s.close(brief)
		time.Sleep(10 * remindAfter)
		leave()
		if len(told) != 1 || !strings.Contains(told[0], `will find long\x1b locked`) {
			t.Errorf("told %q", told)
		}
	})
}
