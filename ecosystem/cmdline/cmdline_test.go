package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCommandsOfAScript(t *testing.T) {
	for script, want := range map[string]string{
		`cd a && X=1 pnpm i; yarn`:             "[[cd a] [pnpm i] [yarn]]",
		`X="a b" "pnpm" i 'c d' >log`:          "[[pnpm i c d]]",
		`echo "a; pnpm i" # then; yarn`:        "[[echo a; pnpm i]]",
		`if true; then $HOME/bin/bun i; fi`:    "[[true] [bun i]]",
		`echo "$(timeout 9 yarn bin)"`:         "[[echo $] [yarn bin]]",
		`env A=1 bash -c -e "sh -c \"bun i\""`: "[[bun i]]",
		`eval 'cd a; pnpm i'`:                  "[[cd a] [pnpm i]]",
		"sh <<E\npnpm i\nE":                    "[[pnpm i]]",
		"cat <<E\npnpm i\nE":                   "[[cat]]",
		"pnpm \\\n  i":                         "[[pnpm i]]",
		// These do not parse.
		"pnpm i\nif yarn; then": "[[pnpm i] [yarn]]",
		`"bun" i; echo 'a`:      "[[bun i] [echo a]]",
	} {
		if got := fmt.Sprint(Commands([]string{"sh", "-c", script})); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestAScriptBeyondTheLimitsIsStillScanned(t *testing.T) {
	for name, script := range map[string]string{
		"long":          strings.Repeat("true;", maxScript) + "pnpm i",
		"parentheses":   strings.Repeat("( ", maxScript/4) + "pnpm i",
		"nested shells": strings.Repeat("eval ", 1000) + "'true; pnpm i'",
	} {
		commands := Commands([]string{"sh", "-c", script})
		if !slices.ContainsFunc(commands, func(words []string) bool { return words[0] == "pnpm" }) {
			t.Errorf("%s: pnpm is not among %d commands", name, len(commands))
		}
	}
}

func TestWhatFetches(t *testing.T) {
	for line, want := range map[string]bool{
		"npm|ci": true, "npx|-y|a": true, "npx|a": true, "npx|local@2": true, "npx|-p|a|local": true, "pnpm|--silent|dlx|a": true,
		"sh|-c|cd x&&bunx a": true, "uvx|ruff": true, "npm|create|vite": true,
		"concurrently|npx a|tsc": true, "sh|-c|npx a; if": true, `sh|-c|n\px a`: true,
		"npx|local|--fix": false, "npm|test": false, "node|x": false, "pnpm|exec|a": false, "uv|run|pytest": false, "true": false,
	} {
		if got := Fetches(strings.Split(line, "|"), func(program string) bool { return program == "local" }); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
