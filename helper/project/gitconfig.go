package project

import "strings"

// gitSetting is one line of a git configuration file. Its name is dotted, with
// the section and the key in lower case: "includeif.gitdir:~/Work/.path".
type gitSetting struct{ name, value string }

// parseGitConfig returns the settings of text, up to its first malformed section.
func parseGitConfig(text string) []gitSetting {
	var settings []gitSetting
	section := ""
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for {
		text = strings.TrimLeft(text, " \t\r\n")
		switch {
		case text == "":
			return settings
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			section, text = cutGitSection(text[1:])
		default:
			end := strings.IndexAny(text, "=\n")
			if end < 0 {
				return settings
			}
			setting := gitSetting{name: section + "." + strings.ToLower(strings.TrimSpace(text[:end]))}
			hasValue := text[end] == '='
			if text = text[end+1:]; hasValue {
				setting.value, text = cutGitValue(text)
				settings = append(settings, setting)
			}
		}
	}
}

// cutGitSection reads `section]` or `section "subsection"]`.
func cutGitSection(text string) (section, rest string) {
	end := strings.IndexAny(text, "]\"\n")
	if end < 0 || text[end] == '\n' {
		return "", ""
	}
	section = strings.ToLower(strings.TrimSpace(text[:end]))
	if text[end] == ']' {
		return section, text[end+1:]
	}
	name := []byte(section + ".")
	for i := end + 1; i < len(text)-1 && text[i] != '\n'; i++ {
		if strings.HasPrefix(text[i:], `"]`) {
			return string(name), text[i+2:]
		}
		if text[i] == '\\' {
			i++
		}
		name = append(name, text[i])
	}
	return "", ""
}

// cutGitValue reads a value, and leaves the line end or comment after it.
func cutGitValue(text string) (value, rest string) {
	var out []byte
	quoted, kept, i := false, 0, 0
	for ; i < len(text) && text[i] != '\n' && (quoted || (text[i] != '#' && text[i] != ';')); i++ {
		switch c := text[i]; {
		case !quoted && (c == ' ' || c == '\t'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			if at := strings.IndexByte("ntb", text[i]); at >= 0 {
				out = append(out, "\n\t\b"[at])
			} else if text[i] != '\n' {
				out = append(out, text[i])
			}
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return string(out[:kept]), text[i:]
}
