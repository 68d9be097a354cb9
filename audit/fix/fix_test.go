package fix

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

const pnpmSettings = "pnpm-workspace.yaml"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, root, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, name))
	must(t, err)
	return string(data)
}

// open returns a project whose lockfile has these versions of a.
func open(t *testing.T, manager lockfile.Manager, files map[string]string, versions ...string) *Project {
	t.Helper()
	root := t.TempDir()
	files["lock"] = "before"
	for name, text := range files {
		path := filepath.Join(root, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	}
	file := lockfile.File{Path: "lock", Manager: manager}
	for _, version := range versions {
		file.Packages = append(file.Packages, lockfile.Package{Name: "a", Version: version})
	}
	return Open(root, []lockfile.File{file})
}

func upgrade(p *Project, version, fixed string) []Upgrade {
	return p.Upgrades([]audit.Finding{{Package: lockfile.Package{Name: "a", Version: version}, Severity: audit.High, Fixed: fixed}})
}

func begin(t *testing.T, p *Project) *Journal {
	t.Helper()
	journal, err := OpenJournal(p.root, t.TempDir())
	must(t, err)
	t.Cleanup(func() { journal.Close() })
	return journal
}

func TestEachManagerGetsItsOwnEdit(t *testing.T) {
	for _, c := range []struct {
		manager             lockfile.Manager
		other, before, want string
		breaking            bool
	}{
		{lockfile.Npm, "", `{"devDependencies":{"a":"1.2.0"}}`, `{"devDependencies":{"a":"1.2.6"}}`, false},
		{lockfile.Npm, "", `{"dependencies":{"b":"npm:a@~1.2.0","a":"github:x/a"}}`, `{"dependencies":{"b":"npm:a@~1.2.6","a":"github:x/a"}}`, false},
		{lockfile.Npm, "", `{"dependencies":{"a":"1.x"},"peerDependencies":{"a":"1"}}`, `{"dependencies":{"a":"^1.2.6"},"peerDependencies":{"a":"1"}}`, false},
		{lockfile.Npm, "", `{"dependencies":{"a":"latest"}}`, `{"dependencies":{"a":"^1.2.6"}}`, false},
		{lockfile.Npm, "2.0.0", `{"dependencies":{"a":"^2.0.0"}}`, `{"dependencies":{"a":"^2.0.0"},"overrides":{"a@>=1.2.0 <1.2.6":"^1.2.6"}}`, false},
		{lockfile.Npm, "1.3.0", `{"dependencies":{"a":"^1.0.0"}}`, `{"dependencies":{"a":"^1.3.0"},"overrides":{"a@>=1.2.0 <1.2.6":"^1.2.6"}}`, false},
		{lockfile.Npm, "", `{"overrides":{"a@<1.2.0":"^1.2.0"}}`, `{"overrides":{"a@<1.2.0":"^1.2.6"}}`, false},
		{lockfile.Pnpm, "2.0.0", `{"pnpm":{}}`, `{"pnpm":{"overrides":{"a@>=1.2.0 <1.2.6":"^1.2.6"}}}`, false},
		{lockfile.Yarn, "", `{"resolutions":{"**/a":"1.2.0"}}`, `{"resolutions":{"**/a":"1.2.6"}}`, false},
		{lockfile.Yarn, "2.0.0", `{"name":"x"}`, `{"name":"x","resolutions":{"a":"^2.0.0"}}`, true},
		{lockfile.Berry, "", `{"dependencies":{"a":"npm:^1.2.0"}}`, `{"dependencies":{"a":"npm:^1.2.6"}}`, false},
		{lockfile.Berry, "", `{"name":"x"}`, `{"name":"x","resolutions":{"a":"^1.2.6"}}`, false},
		{lockfile.Bun, "", `{"name":"x"}`, `{"name":"x","overrides":{"a":"^1.2.6"}}`, false},
		{lockfile.Bun, "", `{"resolutions":{"b":"1"}}`, `{"resolutions":{"b":"1","a":"^1.2.6"}}`, false},
	} {
		p := open(t, c.manager, map[string]string{"package.json": c.before}, strings.Fields("1.2.0 "+c.other)...)
		upgrades := upgrade(p, "1.2.0", "1.2.6")
		must(t, begin(t, p).Apply(p, p.Edits(upgrades)))
		if got := read(t, p.root, "package.json"); got != c.want || upgrades[0].Breaking != c.breaking {
			t.Errorf("%s, %s: got %s and %+v, want %s", c.manager, c.before, got, upgrades, c.want)
		}
	}
}

func TestNoCommandRunsScripts(t *testing.T) {
	for manager, want := range map[lockfile.Manager]string{
		lockfile.Npm:   "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
		lockfile.Pnpm:  "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts --ignore-pnpmfile",
		lockfile.Yarn:  "yarn install --ignore-scripts --non-interactive",
		lockfile.Berry: "yarn install --mode=update-lockfile",
		lockfile.Bun:   "bun install --lockfile-only --ignore-scripts",
	} {
		if got := strings.Join((&Project{Manager: manager}).Command(), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBreakingFollowsTheCaret(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"1.0.0", "1.9.0"}: false, {"1.9.0", "2.0.0"}: true, {"0.2.0", "0.2.4"}: false, {"0.2.0", "0.3.0"}: true,
		{"0.0.1", "0.0.2"}: true, {"1.0.0", "10.0.0"}: true, {"3.0.0-beta.1", "3.0.0"}: false,
	} {
		if got := upgrade(&Project{}, pair[0], pair[1])[0].Breaking; got != want {
			t.Errorf("%v: breaking is %v", pair, got)
		}
	}
}

func TestWorkspacesAreEditedWhereTheyAsk(t *testing.T) {
	const member = `{"dependencies":{"a":"^1.0.0"}}`
	for manager, files := range map[lockfile.Manager]map[string]string{
		lockfile.Npm:  {"package.json": `{"workspaces":["./apps/**","!apps/old"]}`},
		lockfile.Yarn: {"package.json": `{"workspaces":{"packages":["apps/{web,api}/"]}}`},
		lockfile.Pnpm: {"package.json": `{}`, "pnpm-workspace.yaml": "packages:\r\n  - apps/*\r\n  - '!**/old'\r\n"},
	} {
		for _, dir := range []string{"apps/web", "apps/old", "apps/web/node_modules/b", "examples/x"} {
			files[dir+"/package.json"] = member
		}
		p := open(t, manager, files, "1.0.0")
		if edits := p.Edits(upgrade(p, "1.0.0", "1.0.1")); len(edits) != 1 || edits[0].File != "apps/web/package.json" {
			t.Errorf("%s: %+v (%v)", manager, edits, p.Obstacle)
		}
	}
}

func TestAdditionsFollowTheFilesLayout(t *testing.T) {
	for before, want := range map[string]string{
		"{}": "{\n  \"p\": {\n    \"k\": \"<v\"\n  }\n}",
		"\ufeff{\r\n    \"é\": [1,  2]\r\n}\r\n": "\ufeff{\r\n    \"é\": [1,  2],\r\n    \"p\": {\r\n        \"k\": \"<v\"\r\n    }\r\n}\r\n",
		"{\n\t\"p\": { \"j\": \"\\u0031\" }\n}":  "{\n\t\"p\": { \"j\": \"\\u0031\", \"k\": \"<v\" }\n}",
		"{}\r\n":                                 "{\r\n  \"p\": {\r\n    \"k\": \"<v\"\r\n  }\r\n}\r\n",
		"{\r \"a\": \"Zo\xeb\"\r}":               "{\r \"a\": \"Zo\xeb\",\r \"p\": {\r  \"k\": \"<v\"\r }\r}",
		`{"p":{"k":"1"},"p":{"k":"2"}}`:          `{"p":{"k":"1"},"p":{"k":"<v"}}`,
	} {
		if got, err := setString([]byte(before), []string{"p", "k"}, "<v"); string(got) != want {
			t.Errorf("%q: got %q (%v), want %q", before, got, err, want)
		}
	}
}

func TestALockfileKeepsItsMarkAndLineEnds(t *testing.T) {
	p := open(t, lockfile.Npm, map[string]string{"package.json": `{"dependencies":{"a":"1.0.0"}}`}, "1.0.0")
	lock, journal := filepath.Join(p.root, "lock"), begin(t, p)
	must(t, os.WriteFile(lock, []byte("\ufeffbefore\r\n"), 0o600))
	must(t, journal.Apply(p, p.Edits(upgrade(p, "1.0.0", "1.0.1"))))
	must(t, errors.Join(os.WriteFile(lock, []byte("new\nlines\n"), 0o600), journal.Keep()))
	if got := read(t, p.root, "lock"); got != "\ufeffnew\r\nlines\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestUTF16IsAuditedButNotFixed(t *testing.T) {
	text := "\xff\xfe" + strings.Join(strings.Split(`{"dependencies":{"a":"1.0.0"}}`, ""), "\x00") + "\x00"
	p := open(t, lockfile.Npm, map[string]string{"package.json": text}, "1.0.0")
	upgrades := upgrade(p, "1.0.0", "1.0.1")
	err := begin(t, p).Apply(p, p.Edits(upgrades))
	if !upgrades[0].Direct || !strings.Contains(fmt.Sprint(err), "package.json is in UTF-16") || read(t, p.root, "package.json") != text {
		t.Errorf("got %+v, %v", upgrades, err)
	}
}

func TestUndoNeverWritesThroughALink(t *testing.T) {
	const manifest = `{"dependencies":{"a":"1.0.0"}}`
	p := open(t, lockfile.Npm, map[string]string{"package.json": manifest, ".git/hooks/pre-commit": "hook"}, "1.0.0")
	state := t.TempDir()
	journal, err := OpenJournal(p.root, state)
	must(t, err)
	must(t, journal.Apply(p, p.Edits(upgrade(p, "1.0.0", "1.0.1"))))
	if _, err := OpenJournal(p.root, state); err == nil {
		t.Error("two fixes at once")
	}
	lock := filepath.Join(p.root, "lock")
	must(t, errors.Join(journal.Close(), os.Remove(lock), os.Symlink(".git/hooks/pre-commit", lock)))

	journal, err = OpenJournal(p.root, state)
	must(t, err)
	must(t, errors.Join(journal.Undo(), journal.Close()))
	if got := fmt.Sprint(read(t, p.root, "package.json"), read(t, p.root, "lock"), read(t, p.root, ".git/hooks/pre-commit")); got != manifest+"beforehook" {
		t.Errorf("got %s", got)
	}

	must(t, os.WriteFile(filepath.Join(state, journalFile), []byte(`{"format":2}`), 0o600))
	if _, err := OpenJournal(p.root, state); !strings.Contains(fmt.Sprint(err), "format 2") {
		t.Errorf("a newer journal: %v", err)
	}
}

func TestApplyChangesNothingWhereItCannotChangeAll(t *testing.T) {
	const manifest = `{"dependencies":{"a":"1.0.0"}}`
	for cause, spoil := range map[string]func(path string) error{
		"changed": func(path string) error { return os.WriteFile(path, []byte(manifest+"\n"), 0o600) },
		"is a link": func(path string) error {
			return errors.Join(os.Rename(path, path+".real"), os.Symlink("package.json.real", path))
		},
		"escapes": func(path string) error {
			outside := filepath.Join(t.TempDir(), "package.json")
			return errors.Join(os.Rename(path, outside), os.Symlink(outside, path))
		},
	} {
		p := open(t, lockfile.Npm, map[string]string{"package.json": manifest}, "1.0.0")
		must(t, spoil(filepath.Join(p.root, "package.json")))
		err := begin(t, p).Apply(p, p.Edits(upgrade(p, "1.0.0", "1.0.1")))
		if !strings.Contains(fmt.Sprint(err), cause) || !strings.HasPrefix(read(t, p.root, "package.json"), manifest) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestLockfilesOfTwoManagersNeedAChoice(t *testing.T) {
	files := []lockfile.File{{Path: "package-lock.json", Manager: lockfile.Npm}, {Path: "yarn.lock", Manager: lockfile.Berry}}
	if p := Open(open(t, "", map[string]string{"package.json": `{}`}).root, files); p.Obstacle == nil {
		t.Errorf("chose %s", p.Manager)
	}
	if p := Open(open(t, "", map[string]string{"package.json": `{"packageManager":"yarn@4.0.0"}`}).root, files); p.Obstacle != nil || p.Manager != lockfile.Berry {
		t.Errorf("chose %s (%v)", p.Manager, p.Obstacle)
	}
}

func TestLaterPnpmGetsOverridesInItsSettings(t *testing.T) {
	const added = `"a@>=1.0.0 <1.0.1": "^1.0.1"`
	for before, want := range map[string]string{
		"":                                       "overrides:\n  " + added + "\n",
		"\ufeff# ours\r\npackages: [x]":          "\ufeff# ours\r\npackages: [x]\r\noverrides:\r\n  " + added + "\r\n",
		"overrides:\n    b: 1.0.0\nc: 1\n":       "overrides:\n    " + added + "\n    b: 1.0.0\nc: 1\n",
		"overrides:\n  a@1.0.0: '1.0.0' # why\n": "overrides:\n  a@1.0.0: '1.0.1' # why\n",
		"overrides:\r  b: 1.0.0\r":               "overrides:\r  " + added + "\r  b: 1.0.0\r",
		"overrides: {b: 1.0.0}\n":                "",
	} {
		files := map[string]string{"package.json": `{"packageManager":"pnpm@12.0.0"}`}
		if before != "" {
			files[pnpmSettings] = before
		}
		p := open(t, lockfile.Pnpm, files, "1.0.0")
		journal := begin(t, p)
		if err := journal.Apply(p, p.Edits(upgrade(p, "1.0.0", "1.0.1"))); (err != nil) != (want == "") || (err == nil && read(t, p.root, pnpmSettings) != want) {
			t.Errorf("%q: got %q (%v)", before, read(t, p.root, pnpmSettings), err)
		}
		must(t, journal.Undo())
		if text, err := os.ReadFile(filepath.Join(p.root, pnpmSettings)); string(text) != before || (err != nil) != (before == "") {
			t.Errorf("%q: undone to %q (%v)", before, text, err)
		}
	}
}
