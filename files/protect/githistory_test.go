package protect

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A command chooses these paths, so none may make GitPartOf panic.
func TestAGitPartIsTheEndOfItsPath(t *testing.T) {
	names := []string{".git", ".GIT", "a.git", "a", "modules", "worktrees", "objects", "refs", "logs", "HEAD", "index", "config", "info"}
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{"", ".git/", ".git/modules/"}).Draw(t, "start")
		rel := start + strings.Join(rapid.SliceOfN(rapid.SampledFrom(names), 1, 6).Draw(t, "names"), "/")
		if part, inside := GitPartOf(rel); part != 0 && !strings.HasSuffix(rel, "/"+inside) {
			t.Fatalf("%q is said to end in %q", rel, inside)
		}
	})
}
