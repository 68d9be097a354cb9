package tty

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const question = "fend: may it? "

// TestMain lets the test program stand in for fend inside tmux.
func TestMain(m *testing.M) {
	if dir := os.Getenv("TTY_TEST_DIR"); dir != "" {
		askOverOutput(dir)
	}
	os.Exit(m.Run())
}

// askOverOutput shows a command's output and then a question, each when the test has made a file.
func askOverOutput(dir string) {
	await := func(name string) []byte {
		for ; ; time.Sleep(10 * time.Millisecond) {
			if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				return content
			}
		}
	}
	// tmux has drawn all that comes before a change of the title.
	reached := func(step string) { fmt.Print("\x1b]2;" + step + "\a") }
	terminal, resized := Open(), make(chan os.Signal, 2)
	signal.Notify(resized, syscall.SIGWINCH)
	terminal.Claim()
	_, _ = terminal.Write(new(Filter).Apply(await("output")))
	reached("drawn")

	await("ask")
	ctx, withdraw := context.WithCancel(context.Background())
	go func() {
		await("withdraw")
		withdraw()
	}()
	prompt, _ := terminal.Prompt(ctx)
	prompt.Say(question)
	answer, _ := prompt.Line(ctx)
	prompt.Close()
	reached("answered " + answer + ".")
	<-resized
	reached("answered " + answer + ". Asked to redraw")
	await("never")
}

type window struct {
	*testing.T
	dir string
}

func (w window) tmux(args ...string) string {
	w.Helper()
	out, err := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(w.dir, "socket")}, args...)...).CombinedOutput()
	if err != nil {
		w.Fatalf("tmux %s: %v: %s", args, err, out)
	}
	return string(out)
}

func (w window) create(name, content string) {
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600); err != nil {
		w.Fatal(err)
	}
}

func (w window) await(text string, args ...string) {
	w.Helper()
	for start := time.Now(); !strings.Contains(w.tmux(args...), text); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			w.Fatalf("%q never came, and the window has:\n%s", text, w.tmux("capture-pane", "-p"))
		}
	}
}

func (w window) awaitTitle(title string) { w.await(title, "display", "-p", "#{pane_title}") }

func (w window) modes() string {
	return w.tmux("display", "-p", "cursor #{cursor_flag} keys #{keypad_cursor_flag}#{keypad_flag} mouse #{mouse_any_flag}#{mouse_sgr_flag} "+
		"insert #{insert_flag} wrap #{wrap_flag} origin #{origin_flag} region #{scroll_region_upper}-#{scroll_region_lower}")
}

func (w window) state() string {
	return w.tmux("capture-pane", "-p", "-e") + w.modes() + w.tmux("display", "-p", "alternate #{alternate_on} at #{cursor_x},#{cursor_y}")
}

// askOver returns a window in which a question was open over output, and its state before that.
func askOver(t *testing.T, output string, withdrawn bool) (w window, before string) {
	t.Parallel()
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("tmux is not installed")
	}
	// A test's own folder has too long a path for a socket.
	dir, err := os.MkdirTemp("", "tty")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	w = window{t, dir}
	w.create("output", output)
	program, _ := os.Executable()
	w.tmux("new-session", "-d", "-x", "40", "-y", "10", "env", "TTY_TEST_DIR="+dir, program)
	t.Cleanup(func() { w.tmux("kill-server") })
	w.awaitTitle("drawn")
	before = w.state()

	w.create("ask", "")
	w.await("\n"+strings.TrimSpace(question), "capture-pane", "-p", "-e")
	if got, want := w.modes(), "cursor 1 keys 00 mouse 00 insert 0 wrap 1 origin 0 region 0-9\n"; got != want {
		t.Errorf("during the question the modes are %q, want %q", got, want)
	}
	if withdrawn {
		w.create("withdraw", "")
		w.awaitTitle("answered .")
		return w, before
	}
	// A paste shows whether bracketed paste is off.
	w.tmux("set-buffer", "once", ";", "paste-buffer", "-p", ";", "send-keys", "Enter")
	w.awaitTitle("answered once.")
	return w, before
}

const (
	inputModes = "\x1b[?1h\x1b=\x1b[?1000;1002;1006h\x1b[?2004h\x1b[?1004h"
	editor     = "$ edit\r\n\x1b[?1049h" + inputModes + "\x1b[H\x1b[2J\x1b[c\x1b[6n\x1b[1mtitle 日本\x1b[m\x1b[10;1H\x1b[7mstatus\x1b[m" +
		"\x1b[2;9r\x1b[9;1Hone\ntwo\r\n\x1b(0lqk\x1b[?7l\x1b[4h\x1b[32m\x1b[5;5H\x1b[?25l"
)

func TestAQuestionLeavesADrawnScreenAsItWas(t *testing.T) {
	for name, output := range map[string]string{
		"a full-screen program":     editor,
		"a first frame":             "\x1b[?25l\x1b[36m⠋\x1b[39m running\r\n  0 passed\r\n",
		"a redrawn frame":           strings.Repeat("log\r\n", 12) + "one\r\ntwo\r\n\x1b[2A\x1b[J\x1b[1mthree\r\nfour" + inputModes,
		"a cursor inside the frame": "> typed\r\nhelp\r\nmore\x1b[2A\x1b[5G",
		"a status line":             "\x1b[10;1Hstatus\x1b[1;9r\x1b[3;1Hlog\r\n\x1b[8mhidden",
	} {
		for _, withdrawn := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " withdrawn ", withdrawn), func(t *testing.T) {
				w, before := askOver(t, output, withdrawn)
				if after := w.state(); after != before {
					t.Errorf("before:\n%s\nafter:\n%s", before, after)
				}
			})
		}
	}
}

func TestAQuestionStaysInScrollingOutput(t *testing.T) {
	for withdrawn, answer := range map[bool]string{false: question + "once", true: strings.TrimSpace(question)} {
		t.Run(answer, func(t *testing.T) {
			w, _ := askOver(t, "first\r\nbuilding... 10%\rbuilding... \x1b[K", withdrawn)
			want := "first\nbuilding...\n" + answer + "\nbuilding...\n"
			if got := w.state(); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "at 12,3\n") {
				t.Errorf("got:\n%s\nwant it to start with:\n%s", got, want)
			}
		})
	}
}

func TestAProgramThatHasDrawnTooMuchToKeepIsAskedToRedraw(t *testing.T) {
	w, _ := askOver(t, editor+"\x1b(B\x1b[4l"+strings.Repeat("\x1b[3;1Hlatest", maxDrawing/4), false)
	w.awaitTitle("Asked to redraw")
	if got := w.state(); !strings.Contains(got, "latest") || !strings.Contains(got, "region 1-8") {
		t.Errorf("got:\n%s", got)
	}
}
