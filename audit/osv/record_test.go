package osv

import (
	"testing"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

func TestEventsAreWalkedInOrder(t *testing.T) {
	record := Record{Affected: []Affected{
		{Package: Name{"PyPI", "a"}, Versions: []string{"9.0.0"}},
		{Package: Name{"npm", "a"}, Versions: []string{"8.0.0"}, Ranges: []Range{
			{"GIT", []Event{{Introduced: "0"}}},
			{"SEMVER", []Event{{Fixed: "2.10.0"}, {Introduced: "2.0.0"}, {Fixed: "1.0.0"}, {Introduced: "0"}}},
			{"ECOSYSTEM", []Event{{LastAffected: "3.0.0"}, {Introduced: "3.0.0"}, {Introduced: "4.0.0"}, {Fixed: "4.1.0"}}},
			{"SEMVER", []Event{{Introduced: "5.0.0"}, {Limit: "6.0.0"}}},
		}},
	}}
	const clean = "clean"
	for version, want := range map[string]string{
		"0.0.0-a": "1.0.0", "1.0.0-rc.1": "1.0.0", "1.0.0": clean, "2.0.0-rc.1": clean, "2.9.0": "2.10.0", "3.0.0": "", "3.0.1": clean,
		"4.0.0": "4.1.0", "5.5.0": "", "6.0.0": clean, "8.0.0": "", "9.0.0": clean,
	} {
		if affected, fixed := record.Affects(lockfile.Package{Name: "a", Version: version}); affected != (want != clean) || (affected && fixed != want) {
			t.Errorf("%s: affected %v, fixed %q, want %q", version, affected, fixed, want)
		}
	}
}

func TestPythonsVersionsFollowPEP440(t *testing.T) {
	record := Record{Affected: []Affected{
		{Package: Name{"npm", "a-b"}, Versions: []string{"9.0.0"}},
		{Package: Name{"PyPI", "A_b"}, Versions: []string{"8.0", "odd"}, Ranges: []Range{
			{"ECOSYSTEM", []Event{{Introduced: "2.0rc1"}, {Fixed: "2.0.post1"}, {Introduced: "1!1"}}},
		}},
	}}
	const clean = "clean"
	for version, want := range map[string]string{
		"2.0b9": clean, "2.0RC1": "2.0.post1", "2.0.0": "2.0.post1", "2.0+cpu": "2.0.post1", "2.0.post1": clean,
		"8": "", "8.0.0": "", "8.0+cpu": "", "8.0.1": clean, "9.0.0": clean, "1!2": "", "odd": "", "other": clean,
	} {
		affected, fixed := record.Affects(lockfile.Package{Name: "a-b", Version: version, Ecosystem: lockfile.PyPI})
		if affected != (want != clean) || (affected && fixed != want) {
			t.Errorf("%s: affected %v, fixed %q, want %q", version, affected, fixed, want)
		}
	}
}
