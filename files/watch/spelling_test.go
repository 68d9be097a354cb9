package watch

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// foldingLstat finds a name as a Mac does.
func foldingLstat(folder *os.File, name string) (unix.Stat_t, error) {
	entries, _ := os.ReadDir(folder.Name()) // then nothing is found
	for _, entry := range entries {
		if protect.Fold(entry.Name()) == protect.Fold(name) {
			name = entry.Name()
		}
	}
	return lstat(folder, name)
}

func TestAnotherSpellingIsARenameWhereNamesFold(t *testing.T) {
	for _, way := range []string{"scan", "hints"} {
		root, err := os.OpenRoot(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer root.Close()
		shell(t, root.Name(), "mkdir Lib; touch Foo.js Lib/a caf\u00e9")
		tree := newTree(root)
		tree.lstat = foldingLstat
		tree.scan(".", tree.top)
		tree.take()
		for _, step := range []struct{ script, hints, want string }{
			{"mv Foo.js foo.js", "Foo.js foo.js", "rename foo.js Foo.js"},
			{"mv foo.js FOO.js", "FOO.js foo.js", "rename FOO.js foo.js"},
			{"echo edit >FOO.js", "foo.js", "modify FOO.js"},
			{"touch new; rm FOO.js; mv new foo.js", "FOO.js foo.js", "remove FOO.js, create foo.js"},
			{"mv caf\u00e9 cafe\u0301", "caf\u00e9 cafe\u0301", "rename cafe\u0301 caf\u00e9"},
			{"mv Lib lib", "Lib lib", "remove Lib/a, remove Lib, create lib, create lib/a"},
		} {
			if shell(t, root.Name(), step.script); way == "scan" {
				tree.scan(".", tree.top)
			} else {
				for name := range strings.FieldsSeq(step.hints) {
					tree.check(name, false)
				}
			}
			if got := strings.Join(describe(tree.take()), ", "); got != step.want {
				t.Errorf("%s, by %s: got %q, want %q", step.script, way, got, step.want)
			}
		}
	}
}
