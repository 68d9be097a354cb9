package guard

import (
	"os"
	"testing"
)

const remoteWithToken = "[remote \"origin\"]\nurl = https://ada:canary@git.example.test/a\n"

func TestFindsTheTokenFilesThatHaveHardLinks(t *testing.T) {
	p := newTestProject(t, ".git/config="+remoteWithToken, ".npmrc=_authToken=x", "lib/.git/config="+remoteWithToken, "lib/.npmrc=fund=false")
	expect(t, "without links", p.prepare(t).Rules.GetLinkedTokens(), "[]")
	for _, rel := range []string{".git/config", ".npmrc", "lib/.npmrc"} {
		must(t, os.Link(p.Root+"/"+rel, t.TempDir()+"/alias"))
	}
	expect(t, "with links", p.prepare(t).Rules.GetLinkedTokens(), "[.git/config .npmrc]")
}

func TestABareRepositoryIsProtected(t *testing.T) {
	g := newTestProject(t, "mirror/HEAD=", "mirror/config="+remoteWithToken, "fixture/HEAD=", "fixture/config=[core]\n", "src/config="+remoteWithToken).prepare(t)
	expect(t, "protected", found(g), "fixture/config fixture/hooks mirror/config mirror/hooks")
	expect(t, "shown without tokens", g.Rules.GetGitConfigs(), "[mirror/config]")
}
