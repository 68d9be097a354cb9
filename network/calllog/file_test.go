package calllog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/fend-dev/fend/internal/hint"
)

// filled returns the bytes of a sound log with 500 rows.
func filled(t *testing.T) []byte {
	t.Helper()
	path := tempPath(t)
	l := open(t, path, Options{})
	for i := range 500 {
		l.Record(call("/shop", numbered(i)))
	}
	must(t, l.Close())
	return contents(t, path)
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func saved(t *testing.T, data []byte) string {
	t.Helper()
	path := tempPath(t)
	must(t, os.WriteFile(path, data, 0o644))
	return path
}

// overwrite changes the file in place, as a failing disk would.
func overwrite(t *testing.T, path string, data []byte) {
	t.Helper()
	must(t, os.WriteFile(path, data, 0o600))
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestFileIsPrivate(t *testing.T) {
	for _, path := range []string{tempPath(t), saved(t, nil), saved(t, filled(t))} {
		l := open(t, path, Options{})
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || notice(l) != "" {
			t.Errorf("got %v, %v, notice %q", info.Mode(), err, notice(l))
		}
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	path := saved(t, filled(t))
	// Without a stored freelist, opening the file for writing would change it.
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true})
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("2")) }))
	must(t, db.Close())
	before := contents(t, path)

	_, err = Open(path, Options{})
	if !errors.Is(err, errNewer) || !strings.Contains(err.Error(), path) || !strings.Contains(hint.Of(err), "upgrade") {
		t.Errorf("got %v, hint %q", err, hint.Of(err))
	}
	if !bytes.Equal(contents(t, path), before) {
		t.Error("the file changed")
	}
}

func TestUnusablePathIsAnErrorAndNotDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := tempPath(t)
		open(t, held, Options{})
		for _, path := range []string{held, t.TempDir(), filepath.Join(t.TempDir(), "absent", "calls.db")} {
			_, err := Open(path, Options{})
			if aside, _ := filepath.Glob(path + ".*"); err == nil || hint.Of(err) == "" || aside != nil {
				t.Errorf("%s: got %v, hint %q, and %v", path, err, hint.Of(err), aside)
			}
		}
	})
}

func TestDamagedFileIsSetAside(t *testing.T) {
	sound := filled(t)
	damages := map[string][]byte{
		"text":            []byte("not a database\n"),
		"garbage":         noise(1, len(sound)),
		"zeros":           make([]byte, len(sound)),
		"cut to one page": sound[:pageSize],
		"cut to the meta": sound[:2*pageSize],
		"cut in half":     sound[:len(sound)/2],
		"bad pages":       append(bytes.Clone(sound[:2*pageSize]), noise(2, len(sound)-2*pageSize)...),
		"one changed row": bytes.ReplaceAll(sound, []byte(numbered(0)), []byte("h0.exampl3.test")),
	}
	meetings := map[string]func(*testing.T, []byte) (string, *Log){
		"at open": func(t *testing.T, damaged []byte) (string, *Log) {
			path := saved(t, damaged)
			l := open(t, path, Options{})
			_, _ = l.Hosts("") // opening does not read the rows
			return path, l
		},
		"by a reader": func(t *testing.T, damaged []byte) (string, *Log) {
			path := saved(t, sound)
			l := open(t, path, Options{})
			overwrite(t, path, damaged)
			if _, err := l.Hosts(""); !errors.Is(err, errDamaged) || hint.Of(err) == "" {
				t.Errorf("the reader got %v", err)
			}
			return path, l
		},
		"by the writer": func(t *testing.T, damaged []byte) (string, *Log) {
			path := saved(t, sound)
			l := open(t, path, Options{})
			overwrite(t, path, damaged)
			return path, l
		},
	}
	for damage, damaged := range damages {
		for meeting, meet := range meetings {
			t.Run(damage+" "+meeting, func(t *testing.T) {
				path, l := meet(t, damaged)
				l.Record(call("/shop", "after.test"))
				must(t, l.Flush())
				aside, _ := filepath.Glob(path + ".*")
				if len(aside) != 1 || !strings.Contains(notice(l), aside[0]) {
					t.Fatalf("set aside %v, with the notice %q", aside, notice(l))
				}
				if !bytes.Equal(contents(t, aside[0]), damaged) {
					t.Error("the damaged file was changed")
				}
				must(t, l.Close())
				if got := hostsOf(read(t, open(t, path, Options{}), Query{})); got != "after.test" {
					t.Errorf("the new log has %.40q", got)
				}
			})
		}
	}
}

func TestNoBadPageGoesUnnoticed(t *testing.T) {
	sound := filled(t)
	for at := 2 * pageSize; at < len(sound); at += pageSize {
		damaged := bytes.Clone(sound)
		copy(damaged[at:], noise(byte(at/pageSize), pageSize))
		l := open(t, saved(t, damaged), Options{})
		hosts, _ := l.Hosts("")
		if len(hosts) != 500 && notice(l) == "" {
			t.Errorf("page %d: %d hosts of 500, and no notice", at/pageSize, len(hosts))
		}
		l.Record(call("/shop", "after.test"))
		must(t, l.Close())
	}
}

func TestDamagedFilesDoNotReplaceEachOther(t *testing.T) {
	path := tempPath(t)
	for i := range 3 {
		overwrite(t, path, noise(byte(i), 100))
		must(t, open(t, path, Options{Now: new(clock).now}).Close())
	}
	if aside, _ := filepath.Glob(path + ".*"); len(aside) != 3 {
		t.Errorf("kept %v", aside)
	}
}

// childPath names the log of a test that runs itself in a process of its own.
const childPath = "CALLLOG_TEST_PATH"

func child(t *testing.T, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Environ(), childPath+"="+path)
	return cmd
}

func TestFlushedRowsSurviveSIGKILL(t *testing.T) {
	if path := os.Getenv(childPath); path != "" {
		l := open(t, path, Options{})
		for {
			for i := range 10 {
				l.Record(call("/shop", numbered(i)))
			}
			must(t, l.Flush())
			fmt.Println("flushed")
		}
	}
	path, flushed := tempPath(t), 0
	for round := range 5 {
		cmd := child(t, path)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		lines := bufio.NewScanner(out)
		for range 1 + 3*round {
			if !lines.Scan() || lines.Text() != "flushed" {
				t.Fatalf("the child said %q", lines.Text())
			}
			flushed += 10
		}
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()

		l := open(t, path, Options{})
		if got := sum(read(t, l, Query{})).Count; got < flushed || notice(l) != "" {
			t.Fatalf("%d calls of %d, with the notice %q", got, flushed, notice(l))
		}
		must(t, l.Close())
	}
}

func TestFullDiskLosesNothingAndRecovers(t *testing.T) {
	path := os.Getenv(childPath)
	if path == "" {
		// A limit on the size of files plays the full disk, for a whole process.
		if out, err := child(t, tempPath(t)).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	room := func(size uint64) {
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}))
	}
	synctest.Test(t, func(t *testing.T) {
		room(100)
		l := open(t, path, Options{})
		for i := range 3000 {
			l.Record(call("/shop", numbered(i)))
		}
		for _, size := range []uint64{100, 256 << 10} {
			room(size)
			if err := l.Flush(); !strings.Contains(hint.Of(err), "free some space") || !strings.Contains(notice(l), "in memory") {
				t.Errorf("with %d bytes: got %v, and the notice %q", size, err, notice(l))
			}
			if got := len(read(t, l, Query{})); got != 3000 {
				t.Errorf("with %d bytes: a reader sees %d rows", size, got)
			}
		}
		room(usual.Cur)
		if got := len(read(t, open(t, saved(t, contents(t, path)), Options{}), Query{})); got < 100 {
			t.Errorf("only %d rows were written into the room there was", got)
		}

		time.Sleep(2 * retryDelay)
		if got := len(read(t, open(t, saved(t, contents(t, path)), Options{}), Query{})); got != 3000 || notice(l) != "" {
			t.Errorf("with room again: %d rows in the file, and the notice %q", got, notice(l))
		}
	})
}

func notice(l *Log) string {
	trouble, _ := l.Trouble()
	return trouble.Message().Text
}
