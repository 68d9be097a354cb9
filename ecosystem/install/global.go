package install

import (
	"slices"
	"strings"
)

// A Global is a command line that changes the global packages of npm, pnpm, yarn or bun.
type Global struct {
	// Verb is "add", "update" or "rm".
	Verb string
	// Packages are the words that seem to name one.
	Packages []string
}

var globalVerbs = map[string][]string{
	"add": words(`install add a i isntall`), "update": words(`update u up upgrade udpate`), "rm": words(`uninstall un uni r rm remove`),
}

// IsGlobal reports whether the flags or the subcommand of an install make it global. plain is a result of [Plain].
func IsGlobal(plain []string) bool {
	if plain[0] == "corepack" {
		plain = plain[1:]
	}
	return tools[programName(plain[0])].isGlobal(plain[1:])
}

// GlobalOf reports whether argv is a global install. One with its own --prefix does not count.
func GlobalOf(argv []string) (g Global, ok bool) {
	if len(argv) == 0 || !IsDirect(argv) {
		return g, false
	}
	t, args := tools[programName(argv[0])], argv[1:]
	at, _ := t.verbIndex(args)
	if at < 0 || !t.isGlobal(args) || flagValue(args, words(`--prefix`)) != "" {
		return g, false
	}
	for verb, spellings := range globalVerbs {
		if slices.Contains(spellings, t.fullVerb(args[at])) {
			g.Verb = verb
		}
	}
	for i := at + 1; i < len(args); i++ {
		if slices.Contains(t.valued, args[i]) || args[i] == "--location" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			g.Packages = append(g.Packages, args[i])
		}
	}
	return g, g.Verb != ""
}
