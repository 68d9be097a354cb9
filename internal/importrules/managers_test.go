package importrules

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mayNameManagers lists the files and folders outside ecosystem/ that may name a package manager.
var mayNameManagers = map[string]string{
	"e2e/":             "its harness and mocks run the real package managers",
	"config/config.go": "runtime.bun is a key of fend's own configuration",
	"config/keys.go":   "it defines the key runtime.bun",
}

var (
	managerName = regexp.MustCompile(`(?i)(^|[^a-z])(pnpm|yarn|bunx?([^a-z]|$)|bunfig)`)
	wordStart   = regexp.MustCompile(`[a-z][A-Z]`)
)

// namedManagers returns the identifiers and strings of a Go file that name pnpm, yarn or bun.
func namedManagers(source []byte) (found []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0) // skips comments
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		words := wordStart.ReplaceAllStringFunc(text, func(pair string) string { return pair[:1] + " " + pair[1:] })
		if managerName.MatchString(words) {
			found = append(found, text)
		}
	}
	return found
}

func TestOnlyEcosystemNamesPackageManagers(t *testing.T) {
	tree, unused := os.DirFS(root), maps.Clone(mayNameManagers)
	err := fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (file == "ecosystem" || entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, file)
		found := namedManagers(source)
		for allowed := range mayNameManagers {
			if len(found) > 0 && strings.HasPrefix(file, allowed) {
				delete(unused, allowed)
				return err
			}
		}
		if len(found) > 0 {
			t.Errorf("%s names a package manager in %.80s: put that knowledge in ecosystem/", file, found[0])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for allowed := range unused {
		t.Errorf("%s names no package manager any more: remove its exception", allowed)
	}
}

func TestNamedManagersAreCaught(t *testing.T) {
	got := namedManagers([]byte(`package a // yarn
		var bundle, readPnpmFile, isBun = "ubuntu", "YARN_X", "npx bunx"`))
	if want := []string{"readPnpmFile", "isBun", `"YARN_X"`, `"npx bunx"`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
