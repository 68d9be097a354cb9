package history

import (
	"os"
	"testing"
	"time"
)

func TestUndoPutsBackATimeToTheNanosecond(t *testing.T) {
	s := newTestProject(t)
	s.write("f", "old")
	check(t, os.Chtimes(s.path("f"), time.Time{}, time.Unix(1_700_000_000, 123_456_789)))
	before := s.version("f").Stamp
	c := s.Begin("test", plainRules{}, nil)
	s.change(c, "f", "new")
	c.End(false)
	_, _, err := s.Undo(Selection{}, false)
	if after := s.version("f").Stamp; err != nil || after != before {
		t.Errorf("got %+v, %v, want %+v", after, err, before)
	}
}

func TestTheFindersFileAloneDoesNotKeepAFolder(t *testing.T) {
	s := newTestProject(t)
	for _, name := range []string{"seen/.DS_Store", "used/.DS_Store", "used/notes"} {
		s.write(name, "x")
	}
	for name, stays := range map[Name]bool{"seen": false, "used": true} {
		err := s.at(name, func(at dirEntry) error { return at.replace(s.version(name), Version{}, nil) })
		if (err != nil) != stays || s.version(name+"/.DS_Store").Exists() != stays || s.version(name).Exists() != stays {
			t.Errorf("%s: %v", name, err)
		}
	}
}
