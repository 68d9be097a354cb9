package gitrepo

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/gitconfig"
)

const maxConfigSize = 1 << 20

var (
	// These patterns accept only a subset of git's syntax, which cannot be read in two ways.
	plainHeader  = regexp.MustCompile(`^(?:[ \t]*\[[A-Za-z0-9.-]+(?: "(?:[^"\\\n]|\\.)*")?\])?$`)
	plainSetting = regexp.MustCompile(`^[ \t]*(?:[A-Za-z][A-Za-z0-9-]*[ \t]*(?:=(?:[^"\\]|\\[ntb"\\\n]|"(?:[^"\\]|\\[ntb"\\\n])*")*)?)?$`)
	plainRef     = regexp.MustCompile(`^[^-+\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$`)
)

// OnlyTracking reports whether two versions of a repository's config differ in
// nothing but what branches track, as `git switch --track`, `git push -u` and
// `git branch` write that. It is false for any syntax that it is not sure of.
func OnlyTracking(before, after []byte) bool {
	if max(len(before), len(after)) > maxConfigSize {
		return false
	}
	remotes := map[string]bool{".": true}
	for _, s := range gitconfig.Parse(string(before)) {
		if name, ok := strings.CutPrefix(s.Name, "remote."); ok && strings.HasSuffix(name, ".url") && s.Value != "" {
			remotes[strings.TrimSuffix(name, ".url")] = true
		}
	}
	was, sureOfBefore := otherLines(string(before), remotes)
	is, sureOfAfter := otherLines(string(after), remotes)
	return sureOfBefore && sureOfAfter && slices.Equal(was, is)
}

// otherLines returns the lines that are not about tracking.
func otherLines(text string, remotes map[string]bool) (others []gitconfig.Line, sure bool) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if strings.ContainsAny(text, "\r\x00") {
		return nil, false
	}
	for line := range gitconfig.Lines(text) {
		if !plainHeader.MatchString(line.Header) || !plainSetting.MatchString(line.Setting) {
			return nil, false
		}
		if strings.HasPrefix(line.Section, "branch.") {
			if line.Header = ""; tracks(line, remotes) {
				line.Setting = ""
			}
		}
		if line.End = ""; strings.Trim(line.Header+line.Setting+line.Comment, " \t") != "" {
			others = append(others, line)
		}
	}
	return others, true
}

func tracks(line gitconfig.Line, remotes map[string]bool) bool {
	switch value := line.Value(); line.Key() {
	case "remote", "pushremote":
		return remotes[value]
	case "merge", "vscode-merge-base": // VS Code adds the second key to every branch
		return plainRef.MatchString(value)
	case "rebase":
		return slices.Contains([]string{"true", "false", "merges", "interactive"}, value)
	case "description":
		return true
	}
	return false
}
