package toolchain

import (
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/install"
)

// wrappers run the command that follows their own flags.
var wrappers = strings.Fields("env time nice nohup timeout command exec stdbuf setsid cross-env if then elif else while until do ! {")

// commandsIn returns the command that argv runs, or those of its shell script,
// each starting with the program's base name. It does not parse the shell's
// language: a program that it misses is one that the sandbox may lack.
func commandsIn(argv []string) (commands [][]string) {
	words := unwrapped(argv)
	if len(words) == 0 {
		return nil
	}
	if !slices.Contains([]string{"sh", "bash", "dash"}, words[0]) {
		return [][]string{words}
	}
	flag := slices.IndexFunc(words, func(word string) bool {
		return len(word) > 1 && word[0] == '-' && word[1] != '-' && strings.Contains(word, "c")
	})
	if flag < 0 || flag+1 == len(words) {
		return nil
	}
	for command := range strings.FieldsFuncSeq(words[flag+1], func(r rune) bool { return strings.ContainsRune(";&|\n()`", r) }) {
		if words := unwrapped(strings.Fields(command)); len(words) > 0 {
			commands = append(commands, words)
		}
	}
	return commands
}

func unwrapped(words []string) []string {
	for i, word := range words {
		name := path.Base(word)
		if word == "" || strings.ContainsAny(word[:1], "-0123456789") || strings.Contains(word, "=") || slices.Contains(wrappers, name) {
			continue
		}
		return append([]string{name}, words[i+1:]...)
	}
	return nil
}

func installsGlobally(words []string) bool {
	global, ok := install.GlobalOf(words)
	return ok && global.Verb != "rm"
}

func usesPythonIndex(words []string) bool {
	name := strings.TrimRight(words[0], "0123456789.")
	return name == "uv" || name == "uvx" || slices.Contains([]string{"pip", "python", "pipx", "poetry", "pipenv"}, name) && install.Is(words)
}
