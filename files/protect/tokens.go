package protect

import (
	"hash/maphash"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// A TokenFile is a kind of settings file that a command sees without its credentials.
type TokenFile int

// The zero value is any other file. Held changes store these numbers.
const (
	npmSettings TokenFile = iota + 1
	yamlSettings
	gitConfiguration
	tomlSettings
)

var tokenFiles = programs.Collect(func(p programs.Program) string { return p.TokenFiles })

// TokenFile returns the kind of the file at rel.
func (p *Policy) TokenFile(rel string) TokenFile {
	switch name := Fold(path.Base(rel)); {
	case p.GitFile(rel) == GitConfig:
		return gitConfiguration
	case !slices.Contains(tokenFiles, name) || parse(rel).inDependencies():
		return 0
	case path.Ext(name) == ".yml":
		return yamlSettings
	case path.Ext(name) == ".toml":
		return tomlSettings
	}
	return npmSettings
}

// Strip returns content without the settings that hold a credential, and without
// the name and password in each URL. A reference such as ${NPM_TOKEN} stays.
func (k TokenFile) Strip(content []byte) []byte {
	if k == 0 {
		return content
	}
	out := make([]byte, 0, len(content))
	for _, e := range k.entries(string(content)) {
		out = append(out, e.shown...)
	}
	return out
}

// An entry is a line of a settings file, with the lines that continue a credential or git's value.
type entry struct {
	// shown is what a command sees of text.
	text, shown string
	// logins are the user names and passwords that were removed from its URLs. cut says that
	// other text was removed too.
	logins []login
	cut    bool
	// key is empty for a comment or a blank line.
	key string
	// section holds the entry. opens is the one that a header or a parent key starts, or 0.
	section, opens sectionID
	indent         int
}

// A sectionID is the hash of a git section's name or of a path of YAML keys. The top level is 0.
type sectionID uint64

var sectionSeed = maphash.MakeSeed()

func (s sectionID) child(name string) sectionID {
	return sectionID(maphash.Comparable(sectionSeed, setting{s, name}))
}

type setting struct {
	section sectionID
	key     string
}

// maxSettingsLines is far more than real settings have, and bounds time and memory.
const maxSettingsLines = 50_000

// isOpaque reports whether a file is hidden entirely, because it is too long, is in
// UTF-16, which no package manager reads, or has a credential that cannot be cut out.
func (k TokenFile) isOpaque(text string) bool {
	lines := strings.Count(text, "\n") + strings.Count(text, "\r") - strings.Count(text, "\r\n")
	return lines > maxSettingsLines || k != gitConfiguration && strings.Contains(text, "\x00") ||
		k == tomlSettings && hasMultilineToken(text)
}

func (k TokenFile) entries(text string) []entry {
	switch {
	case k.isOpaque(text):
		return []entry{{text: text, cut: true}}
	case k == gitConfiguration:
		return gitEntries(text)
	case k == yamlSettings:
		return yamlEntries(text)
	}
	return k.iniEntries(text)
}

// entry returns the entry for text. kept is text without its token settings.
func (k TokenFile) entry(text, kept string) entry {
	e := entry{text: text, cut: kept != text}
	e.shown, e.logins = k.cutLogins(kept)
	return e
}

// cutLine returns the first line with its end. npm and yarn end one at a lone CR too.
func cutLine(text string) (line, rest string) {
	end := strings.IndexAny(text, "\r\n") + 1
	if end == 0 {
		return text, ""
	}
	if strings.HasPrefix(text[end-1:], "\r\n") {
		end++
	}
	return text[:end], text[end:]
}

func lineEnd(line string) string { return line[len(strings.TrimRight(line, "\r\n")):] }
func indentOf(line string) int   { return len(line) - len(strings.TrimLeft(line, " \t")) }

// isCredential reports whether a line of npm's or yarn's settings holds a credential. Comments
// count, since people keep old tokens there.
func isCredential(line string) bool {
	line = strings.ToLower(strings.TrimSpace(line))
	for _, key := range []string{"npmauthtoken", "npmauthident"} {
		if _, value, ok := strings.Cut(line, key); ok {
			return !isReference(value)
		}
	}
	key, value, hasEquals := strings.Cut(line, "=")
	if space := strings.LastIndexAny(line, " \t"); !hasEquals && space >= 0 && strings.Contains(line[:space], "_") {
		key, value = line[:space], line[space:] // .yarnrc has a space in place of "="
	}
	// Quotes, comment marks, and any space or invisible character that came with a paste.
	key = strings.TrimFunc(key, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') })
	key = key[strings.LastIndexByte(key, ':')+1:]
	secret := strings.Contains(key, "_auth") || strings.Contains(key, "_password") || strings.HasSuffix(key, "password") || strings.HasSuffix(key, "token") || key == "key"
	return secret && value != "" && !isReference(value)
}

func isReference(value string) bool {
	name, ok := strings.CutPrefix(strings.Trim(value, " \t\"':"), "${")
	name, closed := strings.CutSuffix(name, "}")
	return ok && closed && !strings.ContainsAny(strings.TrimRight(name, ":-?"), "-} ")
}

// iniEntries splits a file of keys, values and [sections], as .npmrc and TOML are.
func (k TokenFile) iniEntries(text string) (all []entry) {
	var section sectionID
	for text != "" {
		var line string
		line, text = cutLine(text)
		e := entry{text: line, cut: true}
		if k == tomlSettings {
			e = k.entry(line, withoutTOMLTokens(line))
		} else if !isCredential(line) {
			e = k.entry(line, line)
		}
		switch trimmed := strings.Trim(line, " \t\r\n\ufeff"); {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case trimmed[0] == '[' && e.shown != "":
			section = sectionID(0).child(strings.TrimSpace(e.shown))
			e.opens = section
		default:
			key, _, _ := strings.Cut(trimmed, "=")
			e.key = stripFormatting(key)
		}
		e.section = section
		all = append(all, e)
	}
	return all
}

// stripFormatting drops what a formatter may change.
func stripFormatting(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \t\r\n\"',\ufeff", r) {
			return -1
		}
		return r
	}, text)
}

// A login is the name and password of a line's nth URL, with the "@".
type login struct {
	url  int
	text string
}

// cutLogins removes the user name and password from each URL in line. A name without a
// password stays in an SSH URL, where it is not a secret.
func (k TokenFile) cutLogins(line string) (shown string, logins []login) {
	if !strings.Contains(line, "@") {
		return line, nil
	}
	parts := strings.Split(line, "://")
	for i := 1; i < len(parts); i++ {
		authority, _, _ := strings.Cut(parts[i], "/")
		// npm takes a password with a space, and git does not.
		ends := []string{" #", " ;", `", `}
		switch k {
		case gitConfiguration:
			ends = []string{" ", "\t"}
		case tomlSettings:
			ends = append(ends, `",`, `',`)
		default:
		}
		for _, end := range ends {
			authority, _, _ = strings.Cut(authority, end)
		}
		text := authority[:strings.LastIndexByte(authority, '@')+1]
		name, password, hasPassword := strings.Cut(strings.TrimSuffix(text, "@"), ":")
		switch {
		case text == "", !hasPassword && strings.HasSuffix(parts[i-1], "ssh"):
		case k != gitConfiguration && isReference(name) && (!hasPassword || isReference(password)):
		default:
			logins = append(logins, login{i, text})
			parts[i] = parts[i][len(text):]
		}
	}
	return strings.Join(parts, "://"), logins
}
