package protect

import (
	"bytes"
	"slices"
	"strings"
)

// A GitFile is a kind of file in which git may keep a credential.
type GitFile int

// The zero value is any other file.
const (
	// GitConfig is a repository's configuration, a file that it includes, or a copy.
	GitConfig GitFile = iota + 1
	// GitLog is a reflog or FETCH_HEAD, which can record the URL given to `git pull`.
	GitLog
)

// GitFile returns the kind of the file at rel. Messages, patches and objects are
// of neither kind: they hold the user's own text, which git must get unchanged.
func (p *Policy) GitFile(rel string) GitFile {
	folded := Fold(rel)
	if slices.Contains(p.gitConfigs, folded) {
		return GitConfig
	}
	if !strings.Contains(folded, gitName) {
		return 0
	}
	at := parse(rel)
	name, _ := at.protected()
	if name.name != gitName {
		if at.base() == ".gitconfig" && !at.inDependencies() {
			return GitConfig
		}
		return 0
	}
	parts := at.parts[name.end:]
	if len(parts) > 2 && parts[0] == "worktrees" {
		parts = parts[2:]
	}
	inside := "/" + strings.Join(parts, "/")
	switch base := at.base(); {
	case len(parts) == 0:
	case base == "fetch_head", strings.HasSuffix(strings.TrimSuffix(inside, ".lock"), "/logs/head"):
		return GitLog
	case strings.Contains(inside, "/logs/refs/"), strings.Contains(inside, "/lfs/logs/"):
		return GitLog
	case isGitState(parts):
	case len(parts) == 1, strings.HasPrefix(base, "config"), parts[0] == "remotes", parts[0] == "branches":
		return GitConfig
	}
	return 0
}

// Redact returns a [GitLog] without the credentials in its URLs. The length stays, so
// that the file has one size for every command.
func (GitFile) Redact(content []byte) []byte {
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
			copy(rest[kept:], bytes.Repeat([]byte(" "), len(rest)-kept))
		}
		line = rest
	}
}

// RestoreGitLog returns a reflog that git has rewritten from its redacted view of
// old, with each entry that it kept as it really was. Git may change an entry's
// first word, the previous commit.
func RestoreGitLog(old, rewritten []byte) []byte {
	entry := func(line []byte) []byte { return line[bytes.IndexByte(line, ' ')+1:] }
	originals := map[string][]byte{}
	for line := range bytes.Lines(old) {
		if shown := GitLog.Redact(line); !bytes.Equal(shown, line) {
			originals[string(entry(shown))] = entry(line)
		}
	}
	out := bytes.Clone(rewritten)
	for line := range bytes.Lines(out) {
		copy(entry(line), originals[string(entry(line))])
	}
	return out
}
