package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

func describe(changes []Change) (lines []string) {
	for _, c := range changes {
		lines = append(lines, strings.TrimSpace(fmt.Sprint([]string{"create", "modify", "remove", "rename"}[c.Kind], " ", c.Path, " ", c.From)))
	}
	return lines
}

func TestAScanNamesWhatChanged(t *testing.T) {
	outer := t.TempDir()
	shell(t, outer, "mkdir project outside; touch outside/key")
	root, err := os.OpenRoot(outer + "/project")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	tree := newTree(root)
	for _, step := range [][2]string{
		{"mkdir src; echo 1 >src/a", "create src, create src/a"},
		{"true", ""},
		{"echo 22 >src/a", "modify src/a"},
		{"mv src/a src/b", "rename src/b src/a"},
		{"echo 3 >src/tmp; mv src/tmp src/b", "create src/b"},
		{"rm src/b; echo other >src/c", "create src/c, remove src/b"},
		{"mv src/c src/b", "rename src/b src/c"},
		{"mv src lib", "create lib, create lib/b, remove src/b, remove src"},
		{"rm -r lib; ln -s ../outside lib", "remove lib/b, remove lib, create lib"},
		{"touch ../outside/other; mkfifo pipe", "create pipe"},
		{"mkdir -p node_modules/pkg/deep", "create node_modules, create node_modules/pkg"},
		{"touch node_modules/pkg/file", ""},
	} {
		shell(t, root.Name(), step[0])
		tree.scan(".", tree.top)
		if got := strings.Join(describe(tree.take()), ", "); got != step[1] {
			t.Errorf("%s: got %q, want %q", step[0], got, step[1])
		}
	}
	// An event from a watch that was redirected by a symlink reports nothing either.
	if tree.check("lib/key", true); len(tree.take()) != 0 {
		t.Error("a file outside the project was named")
	}
}

// slowSource runs a script when the first scan reaches a folder.
type slowSource struct {
	source
	reached func(dir string)
}

func (s slowSource) add(dir string) error {
	s.reached(dir)
	return nil
}

func TestEditsDuringTheFirstScanAreReported(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got []string
	w := &watcher{dir: t.TempDir(), report: func(changes []Change) { got = describe(changes); cancel() }}
	shell(t, w.dir, "mkdir -p src/lib src/old; touch src/edited src/same src/old/deleted")
	w.newSource = func(dir string) (source, error) {
		events, err := newSource(dir)
		return slowSource{events, func(dir string) {
			if dir == "src" {
				// The pause is for file times, which come from a coarse clock.
				shell(t, w.dir, "sleep 0.05; echo edit >>src/edited; touch src/lib/new; rm src/old/deleted")
			}
		}}, err
	}
	w.run(ctx, make(chan struct{}))
	slices.Sort(got)
	if got, want := strings.Join(got, ", "), "modify src/edited, modify src/lib, modify src/lib/new, modify src/old"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// follow returns a function that runs a script, and waits for a change.
func follow(t *testing.T, w *watcher) func(script, want string) {
	t.Helper()
	changes := make(chan []Change, 1000)
	w.dir, w.interval, w.report = t.TempDir(), time.Millisecond, func(batch []Change) { changes <- batch }
	ctx, cancel := context.WithCancel(t.Context())
	ready, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		w.run(ctx, ready)
	}()
	t.Cleanup(func() { cancel(); <-done })
	<-ready
	return func(script, want string) {
		t.Helper()
		shell(t, w.dir, script)
		for {
			select {
			case batch := <-changes:
				if slices.Contains(describe(batch), want) {
					return
				}
			case <-time.After(time.Minute):
				t.Fatalf("%s: never heard %q", script, want)
			}
		}
	}
}

func TestEventsAndPollingBothFollowATree(t *testing.T) {
	for name, events := range map[string]func(string) (source, error){"events": newSource, "polling": nil} {
		t.Run(name, func(t *testing.T) {
			step := follow(t, &watcher{newSource: events, warn: func(f facts.Fact) { t.Log(f.Message().Text) }})
			step("mkdir -p a/b; touch a/b/c", "create a/b/c")
			step("echo more >>a/b/c", "modify a/b/c")
			step("mv a z", "create z/b/c")
			step("touch z/b/d", "create z/b/d")
			step("rm z/b/c", "remove z/b/c")
			step("mv z gone; mkdir -p z/b; touch z/b/e", "create z/b/e")
			step("touch z/b/f", "create z/b/f")
			step("touch gone/b/g", "create gone/b/g")
		})
	}
}

// limitedSource is a system that runs out of watches.
type limitedSource struct{ source }

func (s limitedSource) add(dir string) error {
	if dir != "." {
		return errors.New("no watches left")
	}
	return s.source.add(dir)
}

func TestPollingTakesOverWhenWatchesRunOut(t *testing.T) {
	warnings := make(chan string, 10)
	w := &watcher{warn: func(f facts.Fact) { warnings <- f.Message().Text }}
	w.newSource = func(dir string) (source, error) {
		events, err := newSource(dir)
		return limitedSource{events}, err
	}
	step := follow(t, w)
	step("mkdir a", "create a")
	step("touch a/b", "create a/b")
	if got := <-warnings; !strings.Contains(got, "polling") || len(warnings) != 0 {
		t.Errorf("warned %q, and %d more", got, len(warnings))
	}
}
