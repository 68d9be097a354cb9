//go:build linux

package launch

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/api/guest"
)

// The image's own editor and pager.
const ownEditor, ownPager = "nano", "less"

// withOwnEditors replaces each editor and pager of the user's that the sandbox
// lacks, such as `code --wait`, with one that it has.
func withOwnEditors(env []string) []string {
	find := func(name string) int {
		return slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	}
	get := func(name string) string {
		if i := find(name); i >= 0 {
			return env[i][len(name)+1:]
		}
		return ""
	}
	set := func(name, value string) {
		if i := find(name); i >= 0 {
			env[i] = name + "=" + value
		} else {
			env = append(env, name+"="+value)
		}
	}
	// repair replaces each of the named variables whose program is missing. The replacement is
	// the first of them that can run, or else fallback. It returns the replacement.
	repair := func(fallback string, names ...string) string {
		var first string
		for _, name := range names {
			first = cmp.Or(first, runnable(get(name), env))
		}
		first = cmp.Or(first, fallback)
		for _, name := range names {
			if line := get(name); line != "" {
				set(name, cmp.Or(runnable(line, env), first))
			}
		}
		return first
	}
	editor, pager := repair(ownEditor, "VISUAL", "EDITOR"), repair(ownPager, "PAGER")
	repair(editor, "GIT_EDITOR")
	repair(cmp.Or(get("GIT_EDITOR"), editor), "GIT_SEQUENCE_EDITOR")
	repair(pager, "GIT_PAGER")

	// GIT_CONFIG_* variables override the repository's settings, and `git -c` overrides them.
	for setting := range strings.Lines(get(guest.GitProgramsVariable)) {
		key, line, _ := strings.Cut(strings.TrimSuffix(setting, "\n"), "=")
		fallback := pager
		if strings.HasSuffix(key, ".editor") {
			fallback = editor
		} else if key == "interactive.difffilter" {
			fallback = "cat"
		}
		if repaired := cmp.Or(runnable(line, env), fallback); repaired != line {
			count, _ := strconv.Atoi(get("GIT_CONFIG_COUNT"))
			set(fmt.Sprint("GIT_CONFIG_KEY_", count), key)
			set(fmt.Sprint("GIT_CONFIG_VALUE_", count), repaired)
			set("GIT_CONFIG_COUNT", strconv.Itoa(count+1))
		}
	}
	if i := find(guest.GitProgramsVariable); i >= 0 {
		env = slices.Delete(env, i, i+1)
	}
	return env
}

// runnable returns a shell command line in a form that the sandbox can run, or "" if it
// lacks the program. A line that only a shell could interpret is returned unchanged.
func runnable(line string, env []string) string {
	program, rest := firstWord(strings.TrimSpace(line))
	fromHost := path.IsAbs(program) || strings.HasPrefix(program, "~/") || strings.HasPrefix(program, "$HOME/")
	if program == "" || program == ":" || !fromHost && strings.ContainsAny(program, "/=$`(){};<>|&") {
		return line
	}
	if _, err := lookPath(program, env); err == nil {
		return line
	}
	// Try the base name, so that /opt/homebrew/bin/nano becomes nano.
	names := []string{path.Base(program)}
	if names[0] == "vi" || names[0] == "vim" {
		names = append(names, "vim.basic", "vim.tiny") // the image has none of Debian's alternatives
	}
	for _, name := range names {
		if _, err := lookPath(name, env); err == nil {
			return name + rest
		}
	}
	return ""
}

// firstWord cuts a line at its first blank that is neither quoted nor escaped.
func firstWord(line string) (word, rest string) {
	var text strings.Builder
	var quote byte
	for i := 0; i < len(line); i++ {
		switch b := line[i]; {
		case quote == 0 && (b == ' ' || b == '\t'):
			return text.String(), line[i:]
		case quote == 0 && (b == '"' || b == '\''):
			quote = b
		case quote != 0 && b == quote:
			quote = 0
		case quote == 0 && b == '\\' && i+1 < len(line):
			i++
			text.WriteByte(line[i])
		default:
			text.WriteByte(b)
		}
	}
	return text.String(), ""
}
