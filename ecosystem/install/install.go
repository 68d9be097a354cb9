// Package install recognises the command lines that change installed packages or
// run their install scripts, and writes any command line down without its secrets.
package install

import (
	"path"
	"slices"
	"strings"
)

// maxNesting bounds `env sh -c 'env sh -c …'`.
const maxNesting = 8

// Is reports whether argv is an install. Programs that fetch a package only to
// run it, such as npx, are not. Where it cannot tell, it says yes, since an
// install has the stricter policy.
func Is(argv []string) bool { return isInstall(argv, 0) }

func isInstall(argv []string, depth int) bool {
	if len(argv) == 0 {
		return false
	}
	if depth > maxNesting {
		return true
	}
	name, args := programName(argv[0]), argv[1:]
	if t, ok := tools[name]; ok {
		return t.installs(args)
	}
	switch name {
	case "env", "corepack", "time", "nice", "nohup", "timeout", "command", "exec", "stdbuf", "setsid", "sudo", "xargs", "cross-env":
		return wraps(args, depth) || (name == "corepack" && len(args) > 0 && slices.Contains([]string{"use", "up"}, args[0]))
	case "sh", "bash", "dash", "zsh":
		return shellInstalls(args, depth)
	case "python":
		return isInstall(pythonModule(args), depth+1)
	case "node", "npx", "pnpx", "pnx", "bunx":
		return runsTool(args)
	}
	return false
}

// programName reduces "/usr/bin/pip3.13", "pnpm@9" and "yarn-4.1.0.cjs" to the tool's name.
func programName(word string) string {
	name, _, _ := strings.Cut(path.Base(word), "@")
	for _, suffix := range []string{".js", ".cjs", ".mjs", "-cli"} {
		name = strings.TrimSuffix(name, suffix)
	}
	name = strings.TrimRight(name, "0123456789.-")
	if alias, ok := map[string]string{"pn": "pnpm", "yarnpkg": "yarn"}[name]; ok {
		return alias
	}
	return name
}

// wraps finds the command among the arguments of a program that runs another:
// it is the first word that is no flag, flag's value, assignment or number.
func wraps(args []string, depth int) bool {
	for i, word := range args {
		afterFlag := i > 0 && isFlag(args[i-1])
		switch {
		case afterFlag && (args[i-1] == "-S" || args[i-1] == "--split-string"):
			return wraps(append(strings.Fields(word), args[i+1:]...), depth+1) || depth > maxNesting
		case isFlag(word) || word == "" || word == "-" || strings.Contains(word, "=") || (word[0] >= '0' && word[0] <= '9'):
		case !afterFlag || isKnownProgram(word):
			return isInstall(args[i:], depth+1)
		}
	}
	return false
}

func isKnownProgram(word string) bool {
	_, ok := tools[programName(word)]
	return ok || slices.Contains([]string{"env", "corepack", "sh", "bash", "dash", "zsh", "python", "node", "npx"}, programName(word))
}

// runsTool is for `npx pnpm install` and `node .yarn/releases/yarn-4.1.0.cjs add`.
func runsTool(args []string) bool {
	for i, word := range args {
		afterFlag := i > 0 && isFlag(args[i-1])
		if t, ok := tools[programName(word)]; ok && !isFlag(word) && (!afterFlag || !slices.Contains([]string{"-p", "--package"}, args[i-1])) {
			return t.installs(args[i+1:])
		}
		if !isFlag(word) && !afterFlag {
			break
		}
	}
	return false
}

func shellInstalls(args []string, depth int) bool {
	flag := slices.IndexFunc(args, func(word string) bool {
		return isFlag(word) && word[1] != '-' && strings.Contains(word, "c")
	})
	if flag < 0 {
		return false
	}
	script := slices.IndexFunc(args[flag:], func(word string) bool { return !isFlag(word) })
	if script < 0 {
		return false
	}
	rest := args[flag+script:]
	// Inside another script, this one has lost its quotes and is several words.
	if depth > 0 && len(rest) > 1 && scriptInstalls(strings.Join(rest, " "), depth) {
		return true
	}
	return scriptInstalls(rest[0], depth)
}

// scriptInstalls looks at each simple command of a shell script. It does not parse
// the script: quotes are dropped, so that doubt comes out as an install.
func scriptInstalls(script string, depth int) bool {
	text := strings.NewReplacer("\\\n", " ", `"`, "", "'", "", `\`, "", ">&", ">").Replace(script)
	for command := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(";&|\n()`", r) }) {
		words := strings.Fields(command)
		for len(words) > 0 && slices.Contains([]string{"if", "then", "elif", "else", "while", "until", "do", "!", "{"}, words[0]) {
			words = words[1:]
		}
		if redirect := slices.IndexFunc(words, isRedirection); redirect > 0 {
			words = words[:redirect]
		}
		if wraps(words, depth) {
			return true
		}
	}
	return false
}

func isRedirection(word string) bool {
	return strings.IndexAny(strings.TrimLeft(word, "012"), "<>") == 0
}

// pythonModule returns the command line that `python -m` runs, or nil.
func pythonModule(args []string) []string {
	for i, word := range args {
		if !isFlag(word) {
			if i == 0 || !slices.Contains([]string{"-W", "-X"}, args[i-1]) {
				break
			}
			continue
		}
		if module, ok := strings.CutPrefix(strings.TrimLeft(word[1:], "bBdEiIOPqsSuv"), "m"); ok {
			if module == "" {
				return args[i+1:]
			}
			return append([]string{module}, args[i+1:]...)
		}
	}
	return nil
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }
