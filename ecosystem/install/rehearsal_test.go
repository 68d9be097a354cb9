package install

import (
	"fmt"
	"strings"
	"testing"
)

func TestARehearsalResolvesTheSameRequest(t *testing.T) {
	for line, want := range map[string]string{
		"npm i a":                       ". false npm i a --package-lock-only",
		"npm --prefix x inst -- a":      "x false npm --prefix x install --package-lock-only",
		"npm installTest":               ". false npm install --package-lock-only",
		"npm i -g a --prefix=x":         ". true npm i a --prefix=x --package-lock-only",
		"npm audit fix":                 ". false npm audit fix --package-lock-only",
		"npm ci":                        ". false ",
		"npm reb":                       ". false ",
		"pnpm -C x add a --no-lockfile": "x false pnpm -C x add a --lockfile-only",
		"pnpm i --frozen-lockfile":      ". false ",
		"yarn --cwd x":                  "x false yarn --cwd x --ignore-scripts",
		"yarn global add a":             ". true yarn add a --ignore-scripts",
		"yarn workspace w add a":        ". false yarn workspace w add a --ignore-scripts",
		"bun a a --no-save":             ". false bun a a --lockfile-only",
		"./npm install":                 "none",
		"npm run dev":                   "none",
		"npm i --package-lock-only":     "none",
		"npm rebuild -g":                "none",
		"pip install a":                 "none",
		"sh -c npm":                     "none",
	} {
		got := "none"
		if r, ok := Rehearse(strings.Fields(line), false); ok {
			got = fmt.Sprint(r.Dir, " ", r.Global, " ", strings.Join(r.Argv, " "))
		}
		if !strings.HasPrefix(got, want) || (strings.HasSuffix(want, " ") && got != want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestOnlyAnInstallThatAsksForNothingNewIsPlain(t *testing.T) {
	for line, want := range map[string]bool{
		"npm install": true, "npm --no-fund i": true, "npm i a": false, "npm update": false, "npm audit fix": false,
		"npm i -g": false, "npm i --prefix=x": false, "npm ci": false, "pnpm install": false,
	} {
		if r, _ := Rehearse(strings.Fields(line), false); r.Plain != want {
			t.Errorf("%s: got %v", line, r.Plain)
		}
	}
}
