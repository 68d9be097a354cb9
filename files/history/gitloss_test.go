package history

import (
	"os"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api/guest/control"
)

// remove does what the filter does for a deletion.
func (s testProject) remove(c *Recording, name string) {
	s.send(c, &control.ChangeBatch{Save: [][]byte{[]byte(name)}})
	check(s.t, os.Remove(s.path(name)))
	s.send(c, &control.ChangeBatch{Written: []*control.FileState{{Path: []byte(name)}}})
}

func TestPackedRefsNameNothingButRefs(t *testing.T) {
	s, id := newTestProject(t), strings.Repeat("a", 40)
	s.write(".git/objects/aa/"+id[2:], "")
	s.write(".git/packed-refs", id+" refs/../hooks/x\n"+id+" refs/.git/config\n"+id+" refs/x.lock\n"+id+" refs/heads/a/b\n")
	c := s.Begin("test", plainRules{}, nil)
	s.remove(c, ".git/packed-refs")
	c.End(false)
	result, _, err := s.Undo(Selection{}, false)
	check(t, err)
	if s.has(".git/refs/heads/a/b", id+"\n"); len(result.Done) != 1 || len(result.Skipped) > 0 {
		t.Errorf("got %+v", result)
	}
}

func TestATagThatTheUserMovedWhileTheCommandRanStays(t *testing.T) {
	s, old, users := newTestProject(t), strings.Repeat("a", 40), strings.Repeat("b", 40)
	s.write(".git/objects/aa/"+old[2:], "")
	s.write(".git/refs/tags/v1", old)
	c := s.Begin("git pack-refs", plainRules{}, nil)
	s.change(c, ".git/packed-refs", old+" refs/tags/v1\n")
	s.remove(c, ".git/refs/tags/v1")
	s.write(".git/refs/tags/v1", users)
	c.End(false)
	_, _, err := s.Undo(Selection{}, false)
	check(t, err)
	s.has(".git/refs/tags/v1", users)
}

func TestOnlyAReftableThatGitStillNeedsIsRestored(t *testing.T) {
	s := newTestProject(t)
	s.write(".git/reftable/1.ref", "one")
	s.write(".git/reftable/tables.list", "1.ref\n")
	c := s.Begin("git commit", plainRules{}, nil)
	s.change(c, ".git/reftable/2.ref", "two")
	s.change(c, ".git/reftable/tables.list", "2.ref\n")
	s.remove(c, ".git/reftable/1.ref")
	c.End(false)
	c = s.Begin("rm", plainRules{}, nil)
	s.remove(c, ".git/reftable/2.ref")
	s.remove(c, ".git/reftable/tables.list")
	c.End(false)
	if got := s.ids(); len(got) != 1 {
		t.Errorf("listed: %v", got)
	}
	_, _, err := s.Undo(Selection{}, false)
	check(t, err)
	s.has(".git/reftable/2.ref", "two")
	s.has(".git/reftable/tables.list", "2.ref\n")
}
