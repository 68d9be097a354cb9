package userconfig

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

// npmValue is one setting of npm's, as it was written.
type npmValue struct {
	text string
	// source is the file or the variable that set it, and line its line in a file.
	source string
	line   int
}

// readNpmrc decodes as npm does, which keeps a byte-order mark and reads past
// bytes that are not UTF-8. Unlike npm, it also takes UTF-16.
func readNpmrc(path string, data []byte) (map[string]npmValue, error) {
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

// A key that ends in listSuffix is a list. Its items are joined as in one of npm's variables.
const listSuffix, listSeparator = "[]", "\n\n"

// parseNpmrc reads npm's dialect of ini. The last of a key's values wins, a key
// alone is true, and what stands under a [section] is no setting.
func parseNpmrc(source, text string) map[string]npmValue {
	values := map[string]npmValue{}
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
		name, value = iniText(name), trimSpace(iniText(value))
		// Once a key is a list, every line with that key adds to it.
		plain := strings.TrimSuffix(name, listSuffix)
		if list, ok := values[plain+listSuffix]; ok {
			name, value = plain+listSuffix, list.text+listSeparator+value
		} else if first, ok := values[plain]; ok && name != plain {
			value = first.text + listSeparator + value
			delete(values, plain)
		}
		values[name] = npmValue{value, source, i + 1}
	}
	return values
}

func trimSpace(text string) string { return strings.TrimFunc(text, textfile.IsJavaScriptSpace) }

// iniText takes the quotes, or else the comment and the escapes, off a key or a value.
func iniText(text string) string {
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

// expand replaces ${NAME} and ${NAME?}. The first stays as it is if NAME is unset.
// A backslash before either makes it text.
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
