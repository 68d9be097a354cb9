//go:build linux

package devloop_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// inotifyWatcher prints the events of a folder, far sooner than Node would start in an emulated VM.
const inotifyWatcher = `#!/usr/bin/python3 -ISu
import ctypes, os, struct, sys
libc = ctypes.CDLL(None)
names = {0x2: "modify", 0x40: "moved-from", 0x80: "moved-to", 0x100: "create", 0x200: "delete"}
fd = libc.inotify_init()
libc.inotify_add_watch(fd, sys.argv[1].encode(), sum(names))
print("watching")
while data := os.read(fd, 65536):
    while data:
        _, mask, _, size = struct.unpack_from("iIII", data)
        print(names.get(mask & 0xfff), data[16:16 + size].rstrip(b"\0").decode() + ";")
        data = data[16 + size:]
`

func TestHostEditsRaiseEventsInTheGuest(t *testing.T) {
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		p := harness.NewUser(t, driver).Project(t, "shop", harness.Files{"watch": inotifyWatcher, "src/keep": ""})
		for _, mode := range []string{"native", "polling"} {
			watcher := p.Start(t, "--watch", mode, "./watch", "src").Await(t, "watching")
			for _, step := range [][2]string{
				{": >src/a.js", "create a.js;"},
				{"echo edit >>src/keep", "modify keep;"},
				// A move, or a create if the host looked between its two halves.
				{"mv src/a.js src/b.js", " b.js;"},
				{"mv src/b.js src/B.js", " B.js;"},
				{"rm src/B.js", "delete B.js;"},
				{"mkdir src/dir", "create dir;"},
				{"rmdir src/dir", "delete dir;"},
			} {
				p.Host(t, step[0]).Expect(t, 0)
				watcher.Await(t, step[1])
			}
			watcher.Signal(t, syscall.SIGTERM)
			watcher.Wait(t)
			p.Host(t, "ls src").Prints(t, "keep\n")
		}
	})
}

func TestTheGuestsOwnWritesDoNotEcho(t *testing.T) {
	p := harness.NewUser(t, harness.Process).Project(t, "shop", harness.Files{"watch": inotifyWatcher})
	watcher := p.Start(t, "./watch", ".").Await(t, "watching")
	for i, script := range []string{"echo 1 >out", "mv out moved", "rm moved"} {
		p.Must(t, "sh", "-c", script)
		// The host's changes arrive in order, so an echo would come before this one.
		p.Write(t, harness.Files{fmt.Sprint("mark", i): ""})
		watcher.Await(t, fmt.Sprintf("create mark%d;", i))
	}
	var own []string
	for line := range strings.Lines(watcher.Output().Stdout) {
		if !strings.Contains(line, "mark") {
			own = append(own, strings.TrimSpace(line))
		}
	}
	if got, want := strings.Join(own, " "), "watching create out; modify out; moved-from out; moved-to moved; delete moved;"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestNodeRestartsOnEachAtomicSave(t *testing.T) {
	p := harness.NewUser(t, harness.Process).Project(t, "shop", harness.Files{"a.js": `console.log("version 0")`})
	node := p.Start(t, "node", "--watch", "a.js")
	for version := range 4 {
		node.Await(t, fmt.Sprintf("version %d\nCompleted", version))
		p.Host(t, fmt.Sprintf(`echo 'console.log("version %d")' >a.tmp && mv a.tmp a.js`, version+1)).Expect(t, 0)
	}
	if got := node.Output(); strings.Contains(got.Stderr, "Cannot find") {
		t.Errorf("the file seemed missing: %v", got)
	}
}

func TestALargeTreeTakesFewDescriptors(t *testing.T) {
	p := harness.NewUser(t, harness.Process).Project(t, "shop", harness.Files{"watch": inotifyWatcher, "file": ""})
	// Links are far quicker to make than files, and a file takes only so many.
	for dir := range 100 {
		p.Write(t, harness.Files{fmt.Sprintf("d%d/0", dir): ""})
		for i := 1; i < 1000; i++ {
			harness.Check(t, os.Link(p.Join(fmt.Sprintf("d%d/0", dir)), p.Join(fmt.Sprintf("d%d/%d", dir, i))))
		}
	}
	p.Host(t, "ulimit -n 256; fend daemon start").Expect(t, 0)
	watcher := p.Start(t, "./watch", "d99").Await(t, "watching")
	// The first scan of so large a tree is probably still running.
	p.Write(t, harness.Files{"d99/new": "saved once"})
	watcher.Await(t, "modify new;")
	if stderr := watcher.Output().Stderr; strings.Contains(stderr, "polling") {
		t.Errorf("it fell back: %s", stderr)
	}
}

func TestTheClipboardIsOutOfReach(t *testing.T) {
	p := harness.NewUser(t, harness.Process).Project(t, "shop", harness.Files{"art": "\x1b]52;c;ZXZpbA==\a\x1b[21t\x1b[31mred\x1b[0m\n"})
	p.Must(t, "true")
	term := p.Terminal(t)
	term.Run(t, "cat art")
	term.Expect(t, "^\x1b]52;c;ZXZpbA==\a.*\r\n"+harness.Prompt)
	term.Run(t, "fend cat art")
	if got := term.Expect(t, harness.Prompt); got != "\x1b[31mred\x1b[0m\r\nhost$ " {
		t.Errorf("the terminal got %q", got)
	}
}
