package protect

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// A GitFile is a kind of file in which git may keep a credential.
type GitFile int

// The zero value is any other file.
const (
	// GitConfig is a repository's configuration, a file that it includes, or a copy.
	GitConfig GitFile = iota + 1
	// GitLog is a reflog, a reftable or FETCH_HEAD, which can record the URL given to `git pull`.
	GitLog
)

// GitFile returns the kind of the file at rel. Messages, patches and objects are
// of neither kind: they hold the user's own text, which git must get unchanged.
func (p *Policy) GitFile(rel string) GitFile {
	folded := Fold(rel)
	if slices.Contains(p.gitConfigs, folded) {
		return GitConfig
	}
	isLog := hasGitLogName(folded)
	if !isLog && !strings.Contains(folded, gitName) {
		return 0
	}
	at := parse(rel)
	name, _ := at.protected()
	if name.name != gitName {
		switch {
		case at.inDependencies():
		case at.base() == ".gitconfig":
			return GitConfig
		case isLog:
			return GitLog
		}
		return 0
	}
	parts := at.parts[name.end:]
	if len(parts) > 2 && parts[0] == "worktrees" {
		parts = parts[2:]
	}
	switch base := at.base(); {
	case len(parts) == 0:
	case hasGitLogName(strings.Join(parts, "/")):
		return GitLog
	case isGitState(parts):
	case len(parts) == 1, strings.HasPrefix(base, "config"), parts[0] == "remotes", parts[0] == "branches":
		return GitConfig
	}
	return 0
}

// hasGitLogName reports whether a folded path is that of a [GitLog]. The name of the git
// folder does not matter, since a bare or separate one can have any.
func hasGitLogName(folded string) bool {
	dir, base := path.Split("/" + folded)
	switch {
	case strings.Contains(dir, "/logs/refs/"), strings.Contains(dir, "/lfs/logs/"):
		return true
	case strings.HasSuffix(dir, "/logs/") && strings.TrimSuffix(base, ".lock") == "head":
		return true
	case strings.HasSuffix(dir, "/reftable/") && matchesAny([]string{"0x*", "*.ref", "*.log"}, base):
		return true
	}
	return base == "fetch_head"
}

// MayMoveGitLog reports whether a [GitLog] with tokens may get the path to. Outside .git it
// must stay in its folder, because a command could turn another one into a dependency folder.
func (p *Policy) MayMoveGitLog(from, to string) bool {
	name, _ := parse(to).protected()
	return p.GitFile(to) == GitLog && (name.name == gitName || path.Dir(from) == path.Dir(to))
}

// Redact returns a [GitLog] without the credentials in its URLs. The length stays, so
// that the file has one size for every command. A damaged reftable becomes zeros.
func (GitFile) Redact(content []byte) []byte {
	if !IsReftable(content) {
		return redactLines(content)
	}
	if table := redactReftable(content); table != nil {
		return table
	}
	return make([]byte, len(content))
}

func redactLines(content []byte) []byte {
	out := bytes.Clone(content)
	for line := range bytes.Lines(out) {
		cutUserInfo(bytes.TrimRight(line, "\r\n"))
	}
	return out
}

// cutUserInfo takes the name and password out of each URL in line, and pads the
// line with spaces. A name alone stays in an SSH URL, where it is no secret.
func cutUserInfo(line []byte) {
	for {
		scheme, rest, ok := bytes.Cut(line, []byte("://"))
		if !ok {
			return
		}
		authority := rest
		if end := bytes.IndexAny(rest, "/ \t"); end >= 0 {
			authority = rest[:end]
		}
		userInfo := authority[:bytes.LastIndexByte(authority, '@')+1]
		if !bytes.HasSuffix(scheme, []byte("ssh")) || bytes.ContainsRune(userInfo, ':') {
			kept := copy(rest, rest[len(userInfo):])
			blank(rest[kept:])
		}
		line = rest
	}
}

// RestoreGitLog returns a reflog that git has rewritten from its redacted view of
// old, with each entry that it kept as it really was. Git may change an entry's
// first word, the previous commit. Nothing is restored from or into a reftable, where a
// token would land in a place that [GitFile.Redact] does not look at.
func RestoreGitLog(old, rewritten []byte) []byte {
	entry := func(line []byte) []byte { return line[bytes.IndexByte(line, ' ')+1:] }
	originals := map[string][]byte{}
	for line := range bytes.Lines(old) {
		if shown := redactLines(line); !bytes.Equal(shown, line) {
			originals[string(entry(shown))] = entry(line)
		}
	}
	out := bytes.Clone(rewritten)
	for line := range bytes.Lines(out) {
		copy(entry(line), originals[string(entry(line))])
	}
	if IsReftable(old) || IsReftable(out) {
		return rewritten
	}
	return out
}
