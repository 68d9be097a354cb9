package guard

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/project"
)

const (
	// maxFound bounds the list that the filter consults on every change.
	maxFound = 5000
	// maxRounds is how many linked folders are followed, each found in the last.
	maxRounds       = 8
	maxSettingsFile = 1 << 20
)

// hookNames are protected one by one where the root itself is the folder of hooks.
var hookNames = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
	commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change`)

// A finder adds to a command's rules the paths that are protected indirectly: the targets of
// protected symlinks, and paths that git's configuration names.
type finder struct {
	root  string
	rules *control.Guard
	// targets are the protected paths at the end of a route, as opposed to the symlinks on the way.
	targets []*control.ProtectedPath
	// gitConfigs are all the files of git's configuration in the project.
	gitConfigs []string
	// missed is the first path that it could not protect. reachesRoot says that a symlink leads to
	// the project's root, which cannot be protected, since every write would then be held.
	missed      string
	reachesRoot bool
}

func (f *finder) miss(rel string) { f.missed = cmp.Or(f.missed, rel) }

// findProtected fails if the project is beyond a limit. Otherwise a command could exceed one on
// purpose, so that the next finds a hook unprotected.
func (g *Guard) findProtected(t scanResult) (notices []facts.Fact, _ error) {
	if t.failure != nil {
		return nil, t.failure
	}
	if len(t.repositories) > maxFound {
		return nil, notProtectedError(t.repositories[maxFound])
	}
	f := &finder{root: g.cmd.Root, rules: g.Rules}
	for _, p := range project.GitPaths(g.cmd.Env, f.root, t.repositories) {
		f.gitPath(p)
	}
	f.protectBareRepositories(t.bareConfigs)
	f.findLinkedTokens(slices.Concat(f.gitConfigs, t.protectedPaths))
	f.followProtected(t.links)
	f.followDenied(&g.Rules.DenyWrite, t.links, "files.deny_write")
	f.followDenied(&g.Rules.DenyRead, t.links, "files.deny_read")
	f.followSecrets(t.links)
	if f.missed != "" {
		return nil, notProtectedError(f.missed)
	}
	if len(t.tooDeep) > 0 {
		notices = append(notices, facts.FoldersNotSearched{Paths: t.tooDeep})
	}
	if f.reachesRoot {
		notices = append(notices, facts.RootNotProtected{})
	}
	return notices, nil
}

func notProtectedError(rel string) error {
	return hint.Wrap(fmt.Errorf("cannot protect %s, which a repository or a protected symlink leads to", shown(rel)),
		"replace such symlinks with real files: fend protects %d paths with UTF-8 names, and follows symlinks through %d folders", maxFound, maxRounds)
}

func (f *finder) gitPath(p project.GitPath) {
	switch _, named := protect.Protected(p.End); {
	case p.Use == project.GitOwnConfig: // it is protected with its folder, or as a symlink's target
		f.hideGitTokens(p.End)
	case p.Use == project.GitConfigFile:
		f.hideGitTokens(p.End)
		f.route(p.Route, "git's configuration includes it")
	case p.Use == project.GitFolder && named: // protect already covers it, and knows what a commit may write there
		f.route(project.Route{Turns: p.Turns}, "a .git file leads through it")
	case p.Use == project.GitFolder:
		f.route(p.Route, "it is the git folder that a .git file names")
	case p.End == ".":
		f.route(project.Route{Turns: p.Turns}, "core.hooksPath leads through it")
		for _, name := range hookNames {
			f.route(project.Route{End: name}, "git runs it as a hook, as core.hooksPath says")
		}
	default:
		f.route(p.Route, "git runs these hooks, as core.hooksPath says")
	}
}

// hideGitTokens tells the filter of a configuration file that it would not know by its name.
func (f *finder) hideGitTokens(rel string) {
	f.gitConfigs = append(f.gitConfigs, rel)
	switch {
	case rel == "" || protect.New(nil).GitFile(rel) == protect.GitConfig || slices.Contains(f.rules.GetGitConfigs(), rel):
	case !utf8.ValidString(rel) || len(f.rules.GetGitConfigs()) == maxFound:
		f.miss(rel)
	default:
		f.rules.GitConfigs = append(f.rules.GitConfigs, rel)
	}
}

func (f *finder) route(r project.Route, reason string) {
	for _, turn := range r.Turns {
		f.add(turn, reason, false)
	}
	f.add(r.End, reason, false)
	if _, named := protect.Protected(r.End); !named && r.End != "" && r.End != "." && f.missed == "" && !hasPath(f.targets, r.End, false) {
		f.targets = append(f.targets, &control.ProtectedPath{Path: r.End})
	}
}

func hasPath(paths []*control.ProtectedPath, rel string, hidden bool) bool {
	return slices.ContainsFunc(paths, func(p *control.ProtectedPath) bool { return p.GetPath() == rel && p.GetHidden() == hidden })
}

func (f *finder) add(target, reason string, hidden bool) {
	rel := target
	for !utf8.ValidString(rel) { // protobuf strings must be UTF-8, so protect the parent
		rel = path.Dir(rel)
	}
	_, named := protect.Protected(rel)
	switch {
	case rel == "" || f.missed != "":
	case named && !hidden && !inGitFolder(rel+"/"): // protected by name, which --allow-git overrides only in a git folder
	case target == ".":
		f.reachesRoot = true
	case hasPath(f.rules.GetProtected(), rel, hidden):
	case rel == "." || len(f.rules.GetProtected()) == maxFound:
		f.miss(target)
	default:
		f.rules.Protected = append(f.rules.Protected, &control.ProtectedPath{Path: rel, Reason: reason, Hidden: hidden})
	}
}

func linkedFrom(link string) string { return shown(link) + " is a symlink that leads there" }

// followProtected protects the targets of protected symlinks. It repeats while it finds
// more, since a target may be a folder with symlinks of its own.
func (f *finder) followProtected(links []string) {
	links = slices.Clone(links)
	for round, before := 0, -1; before != len(f.targets); round++ {
		if round == maxRounds {
			f.miss(f.targets[before].GetPath())
			return
		}
		before = len(f.targets)
		policy := protect.New(&control.Guard{Protected: f.targets})
		links = slices.DeleteFunc(links, func(link string) bool {
			// A link in the place of .github decides what .github/workflows is.
			found := false
			for _, rel := range append([]string{link}, protect.Below(link)...) {
				if !policy.Write(protect.Change{Path: rel}).Lands() {
					route := project.Trace(f.root, rel)
					route.Turns = slices.DeleteFunc(route.Turns, func(turn string) bool { return turn == rel })
					f.route(route, linkedFrom(link))
					found = true
				}
			}
			return found
		})
	}
}

// followDenied adds to a deny list the targets of the symlinks that it covers. It also
// protects those symlinks from change, so that the next command finds them too.
func (f *finder) followDenied(patterns *[]string, links []string, key string) {
	deny := func(from, wildcards string) bool {
		route := project.Trace(f.root, from)
		f.route(project.Route{Turns: route.Turns}, key+" leads through it")
		target := path.Join(route.End, wildcards)
		switch {
		case route.End == "" || slices.Contains(*patterns, target):
			return false
		case target == ".":
			f.reachesRoot = true
			return false
		case !utf8.ValidString(target) || len(*patterns) >= maxFound:
			f.miss(target)
			return false
		}
		*patterns = append(*patterns, target)
		return true
	}
	for _, pattern := range slices.Clone(*patterns) {
		fixed := fixedPart(pattern)
		deny(pattern[:fixed], pattern[fixed:])
	}
	for round, more := 0, len(*patterns) > 0; more; round++ {
		if round == maxRounds {
			f.miss((*patterns)[len(*patterns)-1])
			return
		}
		more = false
		policy := protect.New(&control.Guard{DenyRead: *patterns})
		for _, link := range links {
			if policy.Read(link, nil) != nil && deny(link, "") {
				more = true
			}
		}
	}
}

// fixedPart returns the length of a pattern before its first name with a wildcard.
func fixedPart(pattern string) int {
	if i := strings.IndexAny(pattern, `*?[{\`); i >= 0 {
		return max(strings.LastIndexByte(pattern[:i], '/'), 0)
	}
	return len(pattern)
}

// followSecrets hides the target of a symlink that has a secret's name, as in .env -> config/local.
func (f *finder) followSecrets(links []string) {
	policy := protect.New(&control.Guard{Install: f.rules.GetInstall(), AllowWrite: f.rules.GetAllowWrite()})
	for _, link := range links {
		content := func() ([]byte, error) {
			return project.ReadFile(f.root, project.Trace(f.root, link).End, maxSettingsFile)
		}
		var reason string
		if refusal := policy.Read(link, content); refusal != nil {
			reason = refusal.GetReason()
		} else if kind := policy.TokenFile(link); kind != 0 && kind != protect.New(f.rules).TokenFile(project.Trace(f.root, link).End) {
			if text, _ := content(); !bytes.Equal(text, kind.Strip(text)) {
				reason = "it holds a token"
			}
		}
		if reason != "" {
			route := project.Trace(f.root, link)
			f.add(route.End, reason+", and "+linkedFrom(link), true)
			f.route(project.Route{Turns: route.Turns}, "it is the link to a secret")
		}
	}
}
