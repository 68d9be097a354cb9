// Package cmdline finds the commands that a command line runs, behind wrappers such
// as env and inside the script of `sh -c`. Package install says what one command does.
//
// The result only prepares a sandbox. It enforces nothing, since a script can compute a
// program's name: the sandbox recognises each install when its process starts.
package cmdline

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A script that is longer, or nested in more shells, is split without being parsed.
const (
	maxScript = 64 << 10
	maxDepth  = 4
)

var (
	// wrappers run the command that follows their own flags.
	wrappers = strings.Fields("env time nice nohup timeout command exec stdbuf setsid cross-env")
	shells   = strings.Fields("sh bash dash")
)

// Commands returns the command that argv runs, or the commands of its shell script.
// The first word of each is the program's base name.
func Commands(argv []string) [][]string { return commandsOf(argv, 0) }

func commandsOf(argv []string, depth int) [][]string {
	words := unwrap(argv)
	switch {
	case len(words) == 0:
		return nil
	case words[0] == "eval":
		return parse(strings.Join(words[1:], " "), depth+1)
	case slices.Contains(shells, words[0]):
		return parse(scriptOf(words[1:]), depth+1)
	}
	return [][]string{words}
}

// unwrap drops the wrappers before a program, with their flags, numbers and
// NAME=VALUE words. It drops a shell's keywords too, which [split] leaves in.
func unwrap(words []string) []string {
	for i, word := range words {
		name := path.Base(word)
		if word == "" || strings.ContainsAny(word[:1], "-0123456789") || strings.Contains(word, "=") ||
			slices.Contains(wrappers, name) || syntax.IsKeyword(word) {
			continue
		}
		return append([]string{name}, words[i+1:]...)
	}
	return nil
}

// scriptOf returns the script in a shell's arguments: the first word after -c that is no flag.
func scriptOf(args []string) string {
	hasScript := false
	for _, word := range args {
		if hasScript && !strings.HasPrefix(word, "-") {
			return word
		}
		hasScript = hasScript || len(word) > 1 && word[0] == '-' && word[1] != '-' && strings.Contains(word, "c")
	}
	return ""
}

func parse(script string, depth int) (commands [][]string) {
	if len(script) > maxScript || depth > maxDepth {
		return split(script)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		// A shell runs the lines before a syntax error, so they still count.
		return split(script)
	}
	for node := range syntax.Preorder(file) {
		if statement, ok := node.(*syntax.Stmt); ok {
			commands = append(commands, commandsOfStatement(statement, depth)...)
		}
	}
	return commands
}

func commandsOfStatement(statement *syntax.Stmt, depth int) [][]string {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	var argv []string
	for _, word := range call.Args {
		argv = append(argv, unquote(word.Parts, escape))
	}
	commands := commandsOf(argv, depth)
	// A shell takes a here-document as its script.
	if words := unwrap(argv); len(words) > 0 && slices.Contains(shells, words[0]) {
		for _, redirect := range statement.Redirs {
			if redirect.Hdoc != nil {
				commands = append(commands, parse(unquote(redirect.Hdoc.Parts, escapeInQuotes), depth+1)...)
			}
		}
	}
	return commands
}

var (
	escape         = regexp.MustCompile(`\\(.)`)
	escapeInQuotes = regexp.MustCompile("\\\\([\"$`\\\\])")
)

// unquote returns a word as the program gets it. An expansion, whose value is not known, becomes "$".
func unquote(parts []syntax.WordPart, escapes *regexp.Regexp) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(escapes.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquote(part.Parts, escapeInQuotes))
		default:
			text.WriteByte('$')
		}
	}
	return text.String()
}

// split guesses the commands of a script that is not parsed. It ignores
// quoting, so it may also take some text for a command.
func split(script string) (commands [][]string) {
	for command := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(operators, r) }) {
		if words := unwrap(looseWords(command)); len(words) > 0 {
			commands = append(commands, words)
		}
	}
	return commands
}

const operators = ";&|\n()`"

// looseWords splits text at spaces, quotes and the shell's operators.
func looseWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(operators+" \t'\"", r) })
}
