package vetting

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

func TestOnlyTheSamePremiseIsSettled(t *testing.T) {
	const lock = `{"lockfileVersion": 3, "packages": {"": {}, "node_modules/a": {"version": "1.0.0"}}}`
	state := t.TempDir()
	find := func(changed map[string]string, settings ...string) *Premise {
		root, files := t.TempDir(), map[string]string{"package.json": `{"dependencies": {"a": "1"}}`, "package-lock.json": lock}
		maps.Copy(files, changed)
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		return Project{Root: root, StateDir: state}.Premise(nil, settings)
	}
	p := find(nil)
	p.Rehearsed([]lockfile.Package{{Name: "a", Version: "1.0.1"}}, p)
	p.Rehearsed(p.Locked, find(map[string]string{".npmrc": "edited=meanwhile"}))
	if p.Settled() {
		t.Fatal("settled by a rehearsal that found something else, or saw other files")
	}
	p.Rehearsed(p.Locked, p)
	if !find(nil, "TERM=dumb").Settled() || find(nil, "NPM_CONFIG_LEGACY_PEER_DEPS=true").Settled() {
		t.Error("the wrong variables count")
	}
	for name, text := range map[string]string{"package.json": `{"dependencies": {"a": "2"}}`, "package-lock.json": lock + "\n", ".npmrc": "force=true"} {
		if find(map[string]string{name: text}).Settled() {
			t.Errorf("settled with another %s", name)
		}
	}
	for _, files := range []map[string]string{
		{"package.json": `{"workspaces": ["*"]}`}, {"package.json": `{"\u0077orkspaces": ["*"]}`}, {"package.json": `{"dependencies": {"a": "file:a.tgz"}}`},
		{"package-lock.json": `{"packages": {"node_modules/a": {"link": true}}}`}, {"package-lock.json": ""}, {"npm-shrinkwrap.json": lock},
	} {
		if find(files) != nil {
			t.Errorf("%v has a premise", files)
		}
	}
}
