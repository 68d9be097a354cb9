//go:build linux

package workspace

import (
	"encoding/binary"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/shares"
)

var eventNames = map[uint32]string{
	unix.IN_CREATE: "create", unix.IN_MODIFY: "modify", unix.IN_CLOSE_WRITE: "close", unix.IN_DELETE: "delete",
	unix.IN_MOVED_FROM: "from", unix.IN_MOVED_TO: "to", unix.IN_DELETE_SELF: "delete-self", unix.IN_MOVE_SELF: "move-self",
}

// watch returns a function that gives the events since it was last called.
func (r *fixture) watch(rel string) func() string {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	check(r.t, err)
	r.t.Cleanup(func() { closeFD(fd) })
	_, err = unix.InotifyAddWatch(fd, r.path(rel), unix.IN_ALL_EVENTS)
	check(r.t, err)
	return func() string {
		var events []string
		buf := make([]byte, 1<<16)
		n, _ := unix.Read(fd, buf)
		for buf = buf[:max(n, 0)]; len(buf) > 0; {
			mask, end := binary.NativeEndian.Uint32(buf[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(buf[12:])
			name := strings.TrimRight(string(buf[unix.SizeofInotifyEvent:end]), "\x00")
			if mask&unix.IN_ISDIR != 0 {
				name += "/"
			}
			if event := eventNames[mask&^unix.IN_ISDIR]; event != "" {
				events = append(events, strings.TrimSpace(event+" "+name))
			}
			buf = buf[end:]
		}
		return strings.Join(events, ", ")
	}
}

// tell sends changes such as "CREATED d/", "RENAMED a b".
func (r *fixture) tell(changes string) {
	var message control.Changes
	for change := range strings.SplitSeq(changes, ", ") {
		words := strings.Fields(change)
		rel, dir := strings.CutSuffix(words[len(words)-1], "/")
		kind := control.Change_Kind(control.Change_Kind_value[words[0]])
		message.Changes = append(message.Changes, &control.Change{Kind: kind, Path: []byte(rel), From: []byte(words[1]), Dir: dir})
	}
	check(r.t, r.Changed(&message))
}

const snapshot = "find . -printf '%p %i %s %m %T@ %C@\n'"

func TestTheHostsChangesReachWatchers(t *testing.T) {
	for _, c := range []struct{ watched, edit, changes, want string }{
		{"d", "echo 1 > d/b", "CREATED d/b", "create b, modify b, close b"},
		{"d", "mkdir d/e", "CREATED d/e/", "create e/"},
		{"d", "echo 2 > d/a", "MODIFIED d/a", "modify a, close a"},
		{"d", "chmod +x d/a", "MODIFIED d/a", "modify a, close a"},
		{"d", "rm d/a", "REMOVED d/a", "delete a"},
		{"d", "mv d/a d/b", "RENAMED d/a d/b", "from a, to b"},
		{"d", "mv d/a far/a", "RENAMED d/a far/a", "from a"},
		{"d", "rm -r d", "REMOVED d/a, REMOVED d/", "delete a, delete-self"},
		{"d", "mv d e; touch e/b", "RENAMED d e/, CREATED e/b", "move-self, create b, modify b, close b"},
		{".", "rm -r d; mkdir d", "REMOVED d/, CREATED d/", "delete d/, create d/"},
		{".", "touch .envrc", "CREATED .envrc", "create .envrc, modify .envrc, close .envrc"},
		{"d/a", "echo 2 > d/a", "MODIFIED d/a", "modify, close"},
		{"d/a", "rm d/a", "REMOVED d/a", "delete-self"},
		{"d/a", "mv d/a d/b", "RENAMED d/a d/b", "move-self"},
		{"d/a", "echo 2 > d/t; mv d/t d/a", "CREATED d/t, RENAMED d/t d/a", "modify, close"},
		{"d/a", "echo 2 > d/t; mv d/t d/a", "CREATED d/t, REMOVED d/t, CREATED d/a", "modify, close"},
		{"node_modules", "rmdir node_modules/p", "REMOVED node_modules/p/", "delete p/"},
	} {
		t.Run(c.watched+": "+c.changes, func(t *testing.T) {
			r := newFixture(t, "mkdir -p d far node_modules/p; echo 1 > d/a").join()
			events := r.watch(c.watched)
			before := r.onHost(c.edit + "; " + snapshot)
			r.tell(c.changes)
			if got := events(); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if after := r.onHost(snapshot); after != before {
				t.Errorf("the host had\n%s\nand has\n%s", before, after)
			}
			r.prints(nil, snapshot, before)
		})
	}
}

func TestAnOpenFileThatIsReplacedIsDeleted(t *testing.T) {
	for _, changes := range []string{"RENAMED t a", "CREATED a"} {
		r := newFixture(t, "echo 1 > a").join()
		events := r.watch("a")
		held, err := os.Open(r.path("a"))
		check(t, err)
		r.onHost("echo 2 > t; mv t a")
		r.tell(changes)
		check(t, held.Close())
		if got := events(); got != "delete-self" || r.read("a") != "2\n" {
			t.Errorf("%s: got %q", changes, got)
		}
	}
}

func TestACommandsOwnChangesAreNotEchoed(t *testing.T) {
	r := newFixture(t, "touch old").join()
	events := r.watch(".")
	r.prints(nil, "echo 1 > t; mv t a; chmod +x a; rm old; mkdir d; touch d/f; mv d e; ln -s a s", "")
	events()
	inner := r.watch("e")
	r.tell("CREATED t, MODIFIED t, RENAMED t a, MODIFIED a, REMOVED old, CREATED d/, RENAMED d e/, CREATED e/f, CREATED s")
	if got := events() + inner(); got != "" {
		t.Errorf("echoed: %s", got)
	}
	r.onHost("echo 22 > a")
	r.tell("MODIFIED a")
	if got := events(); got != "modify a, close a" {
		t.Errorf("the host's own edit gave %q", got)
	}
}

func TestAWatchOutlivesTheKernelsCache(t *testing.T) {
	r := newFixture(t, "mkdir -p a/b/c").join()
	events := r.watch("a/b/c")
	r.replayer.onThread(func() { check(t, shares.DropNames(r.replayer.root)) })
	eventually(t, "the kernel forgets a/b", func() bool { return r.lookups("a/b") == 0 })
	r.onHost("mkdir a/b/c/d")
	r.tell("CREATED a/b/c/d/")
	if got := events(); got != "create d/" {
		t.Errorf("got %q", got)
	}
}

func TestASavedFileNeverSeemsMissing(t *testing.T) {
	r := newFixture(t, "mkdir d; echo 1 > d/a").join()
	var done atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for !done.Load() {
			if content, err := os.ReadFile(r.path("d/a")); err != nil || string(content) != "1\n" {
				t.Errorf("read %q, %v", content, err)
				return
			}
		}
	})
	for range 100 {
		check(t, os.WriteFile(r.host+"/d/t", []byte("1\n"), 0o644))
		check(t, os.Rename(r.host+"/d/t", r.host+"/d/a"))
		r.tell("CREATED d/t, RENAMED d/t d/a, REMOVED d/a, CREATED d/a, REMOVED d/, CREATED d/")
	}
	done.Store(true)
	reader.Wait()
}
