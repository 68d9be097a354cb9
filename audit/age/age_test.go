package age

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/wire"
)

func TestPrivateScopesAndExcludedNamesAreSpared(t *testing.T) {
	releases := []release{{"1.0.0", 30 * day, ""}, {"1.1.0", time.Hour, ""}}
	for name, want := range map[string]string{"@own/a": both, "@acme/a": both, "plain": both, "@acme-x/a": onlyOld, "@x/plain": onlyOld, "own": onlyOld} {
		r := newRig(t, map[string][]release{name: releases})
		r.IsPrivate, r.Exclude = func(name, _ string) bool { return scopeOf(name) == "@own" }, []string{"@acme/*", "plain"}
		expect(t, name, r.get(name, short), want)
		if want == both {
			expect(t, "requests for "+name, r.seen, "[short]")
		}
	}
}

// family has a tool whose 1.1.0 has the given age, and whose binary came later.
func family(age, delay time.Duration) map[string][]release {
	return map[string][]release{
		"tool": {
			{"1.0.0", 30 * day, `"optionalDependencies": {"binary": "1.0.0"}`},
			{"1.1.0", age, `"optionalDependencies": {"binary": "1.1.0"}, "dependencies": {"other": "5.0.0"}`},
		},
		"binary": {{"1.0.0", 30 * day, `"os": ["linux"]`}, {"1.1.0", age - delay, `"os": ["linux"]`}},
		"other":  {{"4.0.0", 30 * day, ""}, {"5.0.0", time.Hour, ""}},
	}
}

func TestAReleaseAndItsBinariesAreWithheldTogetherOrNotAtAll(t *testing.T) {
	for _, accept := range []string{short, full} {
		for order, want := range map[string]string{"tool binary": both, "binary tool": onlyOld} {
			r := newRig(t, family(day+10*time.Minute, 30*time.Minute))
			for name := range strings.FieldsSeq(order + " " + order) {
				expect(t, order+": "+name, r.get(name, accept), want)
			}
		}
	}
}

func TestAPinDoesNotVouchForWhatWasPublishedLongAfterIt(t *testing.T) {
	r := newRig(t, family(day+10*time.Minute, 20*time.Hour))
	expect(t, "tool", r.get("tool", short), both)
	expect(t, "binary", r.get("binary", short), onlyOld)
	expect(t, "tarball", r.Tarball("tool", "1.1.0"), "<nil>")
	expectPart(t, "notices", wire.Notices(r.Notices(nil, "")), "binary@1.1.0 was withheld")
}

func TestASparedReleaseBringsItsSiblingsAndNothingElse(t *testing.T) {
	for _, spare := range []func(*Filter){
		func(f *Filter) { f.Exclude = []string{"tool"} },
		func(f *Filter) {
			f.Project = &Project{Root: t.TempDir(), Fixes: func() []lockfile.Package { return []lockfile.Package{{Name: "tool", Version: "1.1.0"}} }}
		},
	} {
		r := newRig(t, family(time.Hour, 30*time.Minute))
		spare(r.Filter)
		expect(t, "tool", r.get("tool", short), both)
		expect(t, "binary", r.get("binary", short), both)
		expect(t, "other", r.get("other", short), "[4.0.0] map[latest:4.0.0]")
	}
}

func TestATarballThatIsKnownToBeYoungIsRefused(t *testing.T) {
	r := newRig(t, nil)
	expect(t, "before any metadata", r.Tarball("a", "1.1.0"), "<nil>")
	r.get("a", short)
	expect(t, "the old one", r.Tarball("a", "1.0.0"), "<nil>")
	expectPart(t, "the young one", r.Tarball("a", "1.1.0"), "a@1.1.0 was withheld: it is 3 hours old")
	r.Min = time.Hour
	expect(t, "once it has come of age", r.Tarball("a", "1.1.0"), "<nil>")
}

func TestOnlyATarballThatNothingVouchesForNeedsMetadata(t *testing.T) {
	const path = "/a/-/a-1.1.0.tgz"
	const url = `"https://registry.example.test` + path + `"`
	byURL := `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"a": ` + url + `}}, "node_modules/a": {"version": "1.1.0", "resolved": ` + url + `}}}`
	for name, c := range map[string]struct {
		lockfile, exclude, fetched string
		want                       bool
	}{
		"named by nothing":             {want: true},
		"another version is locked":    {lockfile: npmLock("a", "1.0.0"), want: true},
		"in a broken lockfile":         {lockfile: byURL[1:], want: true},
		"one version's metadata, only": {fetched: "a/1.0.0", want: true},
		"locked":                       {lockfile: npmLock("a", "1.1.0")},
		"locked by its URL":            {lockfile: byURL},
		"excluded":                     {exclude: "a"},
		"its metadata has passed":      {fetched: "a"},
	} {
		r := newRig(t, nil).inProject(map[string]string{"package-lock.json": c.lockfile})
		if r.Exclude = []string{c.exclude}; c.fetched != "" {
			r.request("a", c.fetched, short)
		}
		expect(t, name, r.NeedsMetadata("a", "1.1.0", path), fmt.Sprint(c.want))
	}
}

func npmLock(name, version string) string {
	return fmt.Sprintf(`{"lockfileVersion": 3, "packages": {"": {}, "node_modules/%s": {"version": %q}}}`, name, version)
}

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// inProject starts the rig's command in the folder apps/web of a project.
func (r rig) inProject(files map[string]string) rig {
	root := r.t.TempDir()
	write(r.t, root, files)
	r.Project = &Project{Root: root, Subdir: "apps/web", Start: time.Now()}
	return r
}

func TestTheProjectsLockfilesSpareTheirVersions(t *testing.T) {
	locked := npmLock("a", "1.1.0")
	for _, c := range []struct{ file, text, want string }{
		{"package-lock.json", locked, both},
		{"apps/web/npm-shrinkwrap.json", locked, both},
		{"services/api/package-lock.json", locked, both},
		{"yarn.lock", "# yarn lockfile v1\n\na@^1.0.0:\n  version \"1.1.0\"\n  resolved \"https://registry.example.test/a/-/a-1.1.0.tgz\"\n", both},
		{"package-lock.json", npmLock("b", "1.1.0"), onlyOld},
		{"package-lock.json", locked[:len(locked)-1], onlyOld},
		{"node_modules/b/npm-shrinkwrap.json", locked, onlyOld},
		{"requirements.txt", "a==1.1.0\n", onlyOld},
		{"uv.lock", "version = 1\n[[package]]\nname = \"a\"\nversion = \"1.1.0\"\nsource = { registry = \"https://index.example.test/simple\" }\n", onlyOld},
	} {
		expect(t, c.file, newRig(t, nil).inProject(map[string]string{c.file: c.text}).get("a", short), c.want)
	}
}

func TestACommandCannotSpareAVersionByLockingIt(t *testing.T) {
	r := newRig(t, nil).inProject(map[string]string{"package-lock.json": npmLock("a", "1.1.0")})
	r.Project.Start = time.Now().Add(-time.Hour)
	long := time.Now().Add(-day)
	if err := os.Chtimes(filepath.Join(r.Project.Root, "package-lock.json"), long, long); err != nil {
		t.Fatal(err)
	}
	expect(t, "versions", r.get("a", short), onlyOld)
}

func TestALockfileCountsAsItWasAtTheFirstRequest(t *testing.T) {
	r := newRig(t, map[string][]release{"old": {{"1.0.0", 30 * day, ""}}}).inProject(map[string]string{"package-lock.json": npmLock("a", "1.1.0")})
	r.get("old", short)
	if r.Project.locked != nil {
		t.Error("the lockfile was parsed, though no release was recent")
	}
	write(t, r.Project.Root, map[string]string{"package-lock.json": "half written"})
	expect(t, "versions", r.get("a", short), both)
}

func TestANoticeIsGivenOnlyIfTheFilterMadeADifference(t *testing.T) {
	const chose, withheld = "chose a@1.0.0, since 1.1.0 is only 3 hours old", "a@1.1.0 was withheld: it is 3 hours old"
	for name, c := range map[string]struct {
		// looks are the packages whose metadata the command read, and gets the tarballs that it downloaded.
		looks, gets, args, declared, lockedBefore, lockedAfter, output, want string
	}{
		"an update check":              {looks: "a"},
		"a young canary":               {looks: "canaried", gets: "canaried@1.0.0", args: "canaried"},
		"a new major version":          {looks: "major", gets: "major@1.0.0"},
		"a range that rules it out":    {looks: "a", gets: "a@1.0.0", declared: `"a": "~1.0.0"`},
		"an old pin":                   {looks: "a", gets: "a@1.0.0", args: "a@1.0.0"},
		"the binary of an old pin":     {looks: "tool binary", gets: "tool@1.0.0 binary@1.0.0", args: "tool@1.0.0"},
		"a locked version":             {looks: "a", gets: "a@1.0.0", declared: `"a": "^1.0.0"`, lockedBefore: "1.0.0"},
		"a locked version, by name":    {looks: "a", args: "a", lockedBefore: "1.0.0", declared: `"a": "^1.0.0"`, want: chose},
		"another failure":              {looks: "a", output: "a@1.0.0 postinstall failed; no b@1.1.0; no a@9.0.0"},
		"a dependency's dependency":    {looks: "a", gets: "a@1.0.0", want: chose},
		"a range":                      {looks: "a", gets: "a@1.0.0", declared: `"a": "^1.0.0"`, want: chose},
		"only the lockfile is written": {looks: "a", lockedAfter: "1.0.0", want: chose},
		"npx, from its cache":          {looks: "a", args: "-y a", want: chose},
		"a new major version, by name": {looks: "major", gets: "major@1.0.0", args: "major", want: "chose major@1.0.0, since 2.0.0"},
		"several":                      {looks: "a tool binary", gets: "a@1.0.0 tool@1.0.0 binary@1.0.0", args: "tool", want: "tool@1.0.0, since 1.1.0 is only 1 hour old (and likewise for 1 more package)"},
		"a typed pin":                  {looks: "a", args: "a@1.1.0", want: withheld},
		"a declared pin":               {looks: "a", declared: `"b": "npm:a@1.1.0"`, want: withheld},
		"a dependency's range":         {looks: "a canaried", gets: "a@1.0.0", output: "No matching version found for a@^1.1.0.", want: withheld},
		"a dropped tag":                {looks: "canaried", args: "canaried@canary", want: "canaried@1.1.0-rc.1 was withheld"},
	} {
		packages := family(time.Hour, 0)
		packages["canaried"] = []release{{"1.0.0", 30 * day, ""}, {"1.1.0-rc.1", time.Hour, ""}}
		packages["major"] = []release{{"1.0.0", 30 * day, ""}, {"2.0.0", time.Hour, ""}}
		files := map[string]string{"package.json": `{"dependencies": {` + c.declared + `}}`}
		if c.lockedBefore != "" {
			files["package-lock.json"] = npmLock("a", c.lockedBefore)
		}
		r := newRig(t, packages).inProject(files)
		for name := range strings.FieldsSeq(c.looks) {
			r.get(name, short)
		}
		for release := range strings.FieldsSeq(c.gets) {
			name, version, _ := strings.Cut(release, "@")
			expect(t, release, r.Tarball(name, version), "<nil>")
		}
		if c.lockedAfter != "" {
			write(t, r.Project.Root, map[string]string{"package-lock.json": npmLock("a", c.lockedAfter)})
		}
		notices := wire.Notices(r.Notices(strings.Fields(c.args), c.output))
		if c.want == "" {
			expect(t, name, notices, "[]")
		} else if len(notices) != 1 || !strings.Contains(notices[0].GetText(), c.want) || !strings.Contains(notices[0].GetHint(), "--min-age") {
			t.Errorf("%s: got %v, want %s", name, notices, c.want)
		}
	}
}
