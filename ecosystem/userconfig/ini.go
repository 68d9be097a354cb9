package userconfig

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

// A rawValue is the value of one of npm's or pip's settings, before variables are expanded.
type rawValue struct {
	text string
	// source is the file or the variable that set it. line is 0 for a variable.
	source string
	line   int
}

// readNpmrc decodes and parses an npmrc. Like npm, it keeps a byte-order mark and tolerates
// bytes that are not UTF-8. Unlike npm, it also accepts UTF-16.
func readNpmrc(path string, data []byte) (map[string]rawValue, error) {
	text, err := textfile.DecodeLoosely(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", safetext.Path(path), err)
	}
	if !textfile.IsUTF16(data) {
		text = lineEnds.Replace(strings.ToValidUTF8(string(data), "\ufffd"))
	}
	return parseNpmrc(path, text), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// A key that ends in listSuffix is a list. Its items are joined by listSeparator, as npm
// joins them in an environment variable.
const listSuffix, listSeparator = "[]", "\n\n"

// parseNpmrc reads npm's dialect of ini. The last of a key's values wins, and a key without
// a value is true. Parsing stops at the first [section], since npm ignores the keys in one.
func parseNpmrc(source, text string) map[string]rawValue {
	values := map[string]rawValue{}
	for i, line := range strings.Split(text, "\n") {
		if _, after, closed := strings.Cut(line, "]"); closed && line[0] == '[' && trimSpace(after) == "" {
			break
		}
		if line = trimSpace(line); line == "" || line[0] == ';' || line[0] == '#' {
			continue
		}
		name, value, assigned := strings.Cut(line, "=")
		if !assigned {
			value = "true"
		}
		name, value = unquote(name), trimSpace(unquote(value))
		// Once a key is a list, every line with that key adds to it.
		plain := strings.TrimSuffix(name, listSuffix)
		if list, ok := values[plain+listSuffix]; ok {
			name, value = plain+listSuffix, list.text+listSeparator+value
		} else if first, ok := values[plain]; ok && name != plain {
			value = first.text + listSeparator + value
			delete(values, plain)
		}
		values[name] = rawValue{value, source, i + 1}
	}
	return values
}

func trimSpace(text string) string { return strings.TrimFunc(text, textfile.IsJavaScriptSpace) }

// unquote removes the quotes around a key or a value. If there are none, it removes a trailing
// comment and the backslashes that escape a character.
func unquote(text string) string {
	text = trimSpace(text)
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		if text[0] == '\'' {
			text = text[1:last]
		}
		var unquoted string
		if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &unquoted) == nil {
			return unquoted
		}
		return text
	}
	var out []byte
	for i := 0; i < len(text) && text[i] != ';' && text[i] != '#'; i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.ContainsAny(text[i+1:i+2], `\;#`) {
			i++
		}
		out = append(out, text[i])
	}
	return trimSpace(string(out))
}

// expand replaces ${NAME} and ${NAME?} with the variable's value. If NAME is unset, the first
// stays as it is and the second is removed. A backslash before either prevents the replacement.
func expand(text string, env environ.Env) string {
	var out strings.Builder
	for {
		before, after, opened := strings.Cut(text, "${")
		inside, rest, closed := strings.Cut(after, "}")
		if !opened || !closed {
			return out.String() + text
		}
		plain := strings.TrimRight(before, `\`)
		backslashes := len(before) - len(plain)
		name, optional := strings.CutSuffix(inside, "?")
		value, set := env[name]
		if backslashes%2 == 1 || (!set && !optional) {
			value = "${" + inside + "}"
		}
		out.WriteString(plain + strings.Repeat(`\`, backslashes/2) + value)
		text = rest
	}
}
