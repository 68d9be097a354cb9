package history

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
)

func TestSummariesFollowEveryChangeOfState(t *testing.T) {
	s := newTestProject(t)
	var announced atomic.Bool
	s.keeper.Changed = func() { announced.Store(true) }
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, summary := range s.Summaries(2) {
			got = append(got, fmt.Sprintf("%.9s %d/%d %s", summary.Command, summary.Held, summary.Applied, summary.First[0].Path))
		}
		if text := strings.Join(got, ", "); text != want || !announced.Swap(false) {
			t.Fatalf("got %q, want %q and an announcement", text, want)
		}
	}

	install := s.Begin("install", plainRules{}, nil)
	s.change(install, "lock", "1")
	if len(s.Summaries(2)) > 0 || announced.Load() {
		t.Error("a running command that holds nothing was listed or announced")
	}
	s.send(install, heldFileOf("hook", plainFile, "x"))
	expect("install 1/0 hook")
	id := install.End(false).ID
	expect("install 1/1 hook")

	for _, name := range []string{"a", "b", "c"} {
		build := s.Begin("build "+name, plainRules{}, nil)
		s.change(build, name, "1")
		build.End(false)
	}
	expect("build c 0/1 c, build b 0/1 b, install 1/1 hook")
	_, err := s.Apply(Selection{ID: id})
	check(t, err)
	expect("build c 0/1 c, build b 0/1 b")
	_, _, err = s.Undo(Selection{}, false)
	check(t, err)
	expect("fend undo 0/1 c, build b 0/1 b")
}
