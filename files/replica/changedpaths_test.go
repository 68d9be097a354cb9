package replica

import (
	"strings"
	"testing"
)

func TestAPathOfFSEventsInvalidatesTheFolderThatHoldsIt(t *testing.T) {
	for changed, want := range map[string]string{
		"/p/web/node_modules/a/lib/f": "lib", "/p/web/node_modules/a/new/deep/f": "a", "/p/web/node_modules/a": "top",
		"/p/src/f": "", "/p/other/node_modules/a/f": "", "/p": "", "/elsewhere/f": "top a lib",
	} {
		r := New("", nil)
		top := r.child(r.top, "web/node_modules", 1)
		a := r.child(top, "a", 2)
		lib := r.child(a, "lib", 3)
		top.stale, a.stale, lib.stale = false, false, false
		h := changedPaths{project: "/p"}
		h.add(changed, false)
		h.apply(r.top)
		var stale []string
		for i, f := range []*folder{top, a, lib} {
			if f.stale {
				stale = append(stale, []string{"top", "a", "lib"}[i])
			}
		}
		if got := strings.Join(stale, " "); got != want || r.Changed([]string{"web/node_modules"}) != (want != "") {
			t.Errorf("%s made %q stale, want %q", changed, got, want)
		}
	}
}
