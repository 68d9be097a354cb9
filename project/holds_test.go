package project

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHoldsProjects(t *testing.T) {
	for files, want := range map[string]bool{
		"one/package.json": true, "one/api/pyproject.toml": true, "package.json one/.git": true,
		"src/index.js": false, "package.json packages/a/package.json": false, "pnpm-workspace.yaml a/package.json": false,
		"node_modules/a/package.json .venv/a/setup.py": false,
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(files) {
			path := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		if got := HoldsProjects(dir); got != want {
			t.Errorf("with %s: %v", files, got)
		}
	}
}
