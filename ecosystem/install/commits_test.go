package install

import (
	"strings"
	"testing"
)

func TestOnlyGitAndVersionCommandsCommit(t *testing.T) {
	for line, want := range map[string]bool{
		"git commit -m x":               true,
		"npm version patch":             true,
		"npm -s -w web version minor":   true,
		"pnpm version 1.2.3":            true,
		"corepack yarn version --major": true,
		"bun pm version patch":          true,
		"":                              false,
		"./git status":                  false,
		"node_modules/.bin/npm version": false,
		"npx git-cz":                    false,
		"sh -c git":                     false,
		"npm run version":               false,
		"npm --version":                 false,
		"npm -w version test":           false,
		"npm --unknown version test":    false,
		"bun version":                   false,
	} {
		if got := Commits(strings.Fields(line)); got != want {
			t.Errorf("Commits(%q) = %v, want %v", line, got, want)
		}
	}
}
