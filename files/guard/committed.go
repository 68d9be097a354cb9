package guard

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/fend-dev/fend/files/gitrepo"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/project"
)

// findCommittedTokens lists the token files whose exact content is already in git's index. A
// command that may commit sees those with their tokens. It could read the tokens from git
// anyway, and without them its git would see the file as modified, and commit that.
func (g *Guard) findCommittedTokens() {
	if !g.Rules.GetAllowGit() {
		return
	}
	policy := protect.New(g.Rules)
	for _, rel := range slices.Concat(g.scanned.protectedPaths[:min(len(g.scanned.protectedPaths), maxFound)], g.Rules.GetGitConfigs()) {
		kind := policy.TokenFile(rel)
		if kind == 0 || !utf8.ValidString(rel) {
			continue
		}
		content, err := project.ReadFile(g.cmd.Root, rel, maxSettingsFile)
		switch repo := g.Repo(); {
		case err != nil || repo.GitDir == "" || !hasTokens(kind, content):
		case repo.Indexed(content):
			g.Rules.CommittedTokens = append(g.Rules.CommittedTokens, rel)
		case policy.Redacts(protect.Change{Path: rel}):
			g.editedTokenFiles = append(g.editedTokenFiles, rel)
		}
	}
}

func hasTokens(kind protect.TokenFile, content []byte) bool {
	return !bytes.Equal(content, kind.Strip(content))
}

// ShowCommittedTokens does the same for a token file that has an edit which is not staged, if
// all its tokens are in the index. Call it before the command starts. catFile runs
// `git cat-file --batch` in the sandbox. It need not be trusted: a file is shown only if
// the answer already has its tokens.
func (g *Guard) ShowCommittedTokens(catFile func(names []string) ([]byte, error)) {
	for rel, staged := range gitrepo.Staged(g.editedTokenFiles, catFile) {
		kind := g.policy().TokenFile(rel)
		content, err := project.ReadFile(g.cmd.Root, rel, maxSettingsFile)
		switch {
		case err != nil || len(staged) > maxSettingsFile || !hasTokens(kind, staged):
		case slices.Equal(sortedLines(kind.Restore(staged, kind.Strip(content))), sortedLines(content)):
			g.Rules.CommittedTokens = append(g.Rules.CommittedTokens, rel)
		default:
			g.hiddenTokenFiles = append(g.hiddenTokenFiles, rel)
		}
	}
	if len(g.editedTokenFiles) > 0 { // the rules may have changed
		g.policy = sync.OnceValue(func() *protect.Policy { return protect.New(g.Rules) })
	}
}

// sortedLines lets two files be compared whatever their lines' order and endings.
func sortedLines(content []byte) []string {
	return slices.Sorted(strings.FieldsFuncSeq(string(content), func(r rune) bool { return r == '\n' || r == '\r' }))
}

// DroppedTokens tells of the files whose tokens git had before the command, and that the
// command has staged or committed without them.
func (g *Guard) DroppedTokens(catFile func(names []string) ([]byte, error)) []facts.Fact {
	var dropped []string
	for rel, staged := range gitrepo.Staged(g.hiddenTokenFiles, catFile) {
		if len(staged) <= maxSettingsFile && !hasTokens(g.policy().TokenFile(rel), staged) {
			dropped = append(dropped, rel)
		}
	}
	if slices.Sort(dropped); len(dropped) == 0 {
		return nil
	}
	return []facts.Fact{facts.TokensDropped{Paths: dropped}}
}
