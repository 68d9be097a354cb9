// Package install recognises the command lines that change installed packages or run their
// install scripts. Start with [Is]. [Describe] writes any command line for the log, without
// its secrets.
package install

import (
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// Is reports whether the process with these arguments is itself an install. A shell or
// another program that starts one is not, since the sandbox checks each new process in turn.
// Nor is a command that fetches a package only to run it, as npx does. In doubt the answer
// is yes, since an install has the stricter policy.
func Is(argv []string) bool { return Plain(argv) != nil }

// Plain returns an install as it would be typed, and nil for anything else: for `node
// /usr/local/bin/npm ci`, it is `npm ci`. All words but the first are the last words of
// argv, unchanged.
func Plain(argv []string) []string {
	if len(argv) == 0 {
		return nil
	}
	switch programName(argv[0]) {
	case "node":
		argv = nodeScript(argv[1:])
	case "python":
		argv = pythonScript(argv[1:])
	}
	if len(argv) == 0 || !installs(argv) {
		return nil
	}
	return append([]string{programName(argv[0])}, argv[1:]...)
}

// Verb returns the verb of an install as [Plain] gives it, such as "link", and the
// words that come before it. The verb is empty if the install needs none.
func Verb(plain []string) (verb string, before []string) {
	if plain[0] == "corepack" {
		plain = plain[1:]
	}
	return tools[programName(plain[0])].verb(plain[1:])
}

func installs(argv []string) bool {
	name, args := programName(argv[0]), argv[1:]
	// Corepack runs a package manager in its own process.
	if name == "corepack" && len(args) > 0 {
		if args[0] == "use" || args[0] == "up" {
			return true
		}
		name, args = programName(args[0]), args[1:]
	}
	t, ok := tools[name]
	return ok && t.installs(args)
}

// programName reduces "/usr/bin/pip3.13", "pnpm@9" and "yarn-4.1.0.cjs" to the tool's name.
func programName(word string) string {
	name, _, _ := strings.Cut(path.Base(word), "@")
	for _, suffix := range []string{".js", ".cjs", ".mjs", "-cli"} {
		name = strings.TrimSuffix(name, suffix)
	}
	name = strings.TrimRight(name, "0123456789.-")
	if p := programs.Of(name); p.JavaScriptManager && !programs.IsRunner(name) {
		return p.Name // for an alias, such as yarnpkg
	}
	return name
}

// nodeScript returns Node's arguments from its script on, or nil. The word after a
// flag may be the flag's value, so it counts only if it names a package manager.
func nodeScript(args []string) []string {
	for i, word := range args {
		_, isTool := tools[programName(word)]
		switch {
		case slices.Contains([]string{"-e", "--eval", "-p", "--print", "--run"}, word):
			return nil
		case !isFlag(word) && (isTool || i == 0 || !isFlag(args[i-1]) || strings.Contains(args[i-1], "=")):
			return args[i:]
		}
	}
	return nil
}

// pythonScript returns Python's arguments from its script or its module on, or nil.
func pythonScript(args []string) []string {
	for i := 0; i < len(args); i++ {
		if !isFlag(args[i]) {
			return args[i:]
		}
		option := strings.TrimLeft(args[i][1:], "bBdEiIOPqsSuv")
		switch {
		case option == "W" || option == "X":
			i++
		case option == "m":
			return args[i+1:]
		case strings.HasPrefix(option, "m"):
			return append([]string{option[1:]}, args[i+1:]...)
		case strings.HasPrefix(option, "c"):
			return nil
		}
	}
	return nil
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }
