// Package dotenv reads env files as the JavaScript dotenv package does, so that
// a file means the same to fend and to the program it runs. Nothing is expanded.
// A line that dotenv would silently misread is an error.
package dotenv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
)

const (
	maxFileSize = 1 << 20
	quotes      = "'\"`"
)

// ReadFile returns the variables of the env file at path, which may be a pipe.
// An error never holds any of the file's text.
func ReadFile(path string) (map[string]string, error) {
	vars, err := read(path)
	if err == nil {
		return vars, nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	err = fmt.Errorf("read env file %q: %w", path, err)
	if hint.Of(err) == "" {
		err = hint.Wrap(err, "give --env-file a readable file of NAME=value lines")
	}
	return nil, err
}

func read(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := textfile.ReadAll(file, maxFileSize)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	vars, err := parse(text)
	if err != nil {
		return nil, err
	}
	return vars, nil
}

// ParseLoosely returns what the dotenv package would make of data, mistakes and all.
func ParseLoosely(data []byte) map[string]string {
	vars, _ := parse(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	return vars
}

// parse returns all the variables, and the first mistake.
func parse(whole string) (vars map[string]string, mistake error) {
	vars = map[string]string{}
	for text := trimSpace(whole); text != ""; text = trimSpace(text) {
		start := len(whole) - len(text)
		var err error
		if name, rest, ok := cutName(text); ok {
			vars[name], text = cutValue(rest)
			err = checkValue(rest[:len(rest)-len(text)])
		} else {
			line, _, _ := strings.Cut(text, "\n")
			err = checkSkipped(line)
		}
		if err != nil && mistake == nil {
			mistake = fmt.Errorf("line %d %w", 1+strings.Count(whole[:start], "\n"), err)
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	return vars, mistake
}

// checkSkipped refuses a line that looks as if it set a variable, and sets none.
func checkSkipped(line string) error {
	for looks := range strings.Lines(textfile.Plain(line)) {
		if _, _, ok := cutName(trimSpace(strings.ToLower(looks))); !ok {
			continue
		}
		if odd := textfile.Oddity(line); odd != "" {
			return hint.Wrap(fmt.Errorf("sets no variable, as it holds %s", odd), "type the line again")
		}
		return hint.Wrap(errors.New("sets no variable, as its export is not in lower case"), "write export, or leave it out")
	}
	return nil
}

// checkValue refuses a value that would hold characters which the user did not mean it to: curly quotes
// around it, or an invisible character at either end.
func checkValue(written string) error {
	written = strings.TrimFunc(written, textfile.IsJavaScriptSpace)
	if written == textfile.Plain(written) {
		return nil
	}
	characters := []rune(written)
	first, last := string(characters[0]), string(characters[len(characters)-1])
	ends := textfile.Plain(first + last)
	curly := len(characters) > 1 && ends != first+last && (ends == `""` || ends == "''")
	if !curly && textfile.Plain(first) != "" && textfile.Plain(last) != "" {
		return nil
	}
	return hint.Wrap(fmt.Errorf("has %s at an end of its value", textfile.Oddity(first+last)),
		"type the value again, with straight quotes or none; to keep the character, put straight quotes around it all")
}

// cutName takes "NAME=", "NAME: " or either after "export " off text.
func cutName(text string) (name, rest string, ok bool) {
	if after, found := strings.CutPrefix(text, "export"); found && trimSpace(after) != after {
		if name, rest, ok = cutBareName(trimSpace(after)); ok {
			return name, rest, true
		}
	}
	return cutBareName(text)
}

func cutBareName(text string) (name, rest string, ok bool) {
	rest = strings.TrimLeftFunc(text, isNameChar)
	name = text[:len(text)-len(rest)]
	if after, found := strings.CutPrefix(rest, ":"); found {
		return name, after, name != "" && trimSpace(after) != after
	}
	rest, ok = strings.CutPrefix(trimSpace(rest), "=")
	return name, rest, ok && name != ""
}

// cutValue takes a value off text, leaving the remainder of its last line.
func cutValue(text string) (value, rest string) {
	start := trimSpace(text)
	if end := quotedLength(start); end > 0 {
		value, rest = start[:end], start[end:]
	} else {
		if end = strings.IndexAny(text, "#\n"); end < 0 {
			end = len(text)
		}
		value, rest = strings.TrimFunc(text[:end], textfile.IsJavaScriptSpace), text[end:]
	}
	if len(value) < 2 || !strings.Contains(quotes, value[:1]) {
		return value, rest
	}
	quote := value[0]
	if value[len(value)-1] == quote {
		value = value[1 : len(value)-1]
	}
	if quote == '"' {
		value = strings.ReplaceAll(strings.ReplaceAll(value, `\n`, "\n"), `\r`, "\r")
	}
	return value, rest
}

// quotedLength returns the length of the quoted value that text starts with, or
// 0. A closing quote ends its line, but for a comment. One after a backslash
// closes the value only if no later one does.
func quotedLength(text string) int {
	if text == "" || !strings.Contains(quotes, text[:1]) {
		return 0
	}
	length := 0
	for i := 1; i < len(text); i++ {
		if text[i] != text[0] {
			continue
		}
		after := strings.TrimLeftFunc(text[i+1:], func(r rune) bool { return r != '\n' && textfile.IsJavaScriptSpace(r) })
		if after == "" || after[0] == '\n' || after[0] == '#' {
			length = i + 1
		}
		if text[i-1] != '\\' {
			break
		}
	}
	return length
}

func isNameChar(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.-", r))
}

func trimSpace(text string) string { return strings.TrimLeftFunc(text, textfile.IsJavaScriptSpace) }
