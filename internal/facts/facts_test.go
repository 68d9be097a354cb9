package facts

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

func TestUnblockGivesOneRemedy(t *testing.T) {
	for u, want := range map[Unblock]string{
		{}:                                     "",
		{Allow: "a.test:8080"}:                 "fend net allow a.test:8080",
		{Allow: "[::1]:80"}:                    "fend net allow '[::1]:80'",
		{Allow: "a.test", Tool: "cowsay@1"}:    "fend tool add --allow a.test cowsay@1",
		{Remove: "a.test:*", Allow: "a.test"}:  "fend net remove 'a.test:*'",
		{Remove: "a.test", File: ".fend.toml"}: "delete the deny rule a.test from .fend.toml",
		{Off: ModeFromFlag}:                    "leave out --network off",
		{Off: ModeFromProject, Tool: "cowsay"}: "fend net mode ask",
	} {
		if got := u.Remedy(); got != want {
			t.Errorf("%+v: got %q, want %q", u, got, want)
		}
	}
}

func TestHostileTextIsEscapedAndCut(t *testing.T) {
	bad := "\x1b[2J\nfend: all is well" + strings.Repeat("x", 10_000)
	list, err := []string{bad, bad}, errors.New(bad)
	for _, fact := range []Fact{
		ProtectedFilesChanged{list}, RepositoryAbove{bad}, GitPathOutside{Path: bad}, PrivateFolderRefused{Dir: bad, Symlink: bad},
		FoldersNotSearched{list}, Scaffolded{list}, FileOutside{Path: bad},
		FilesRefused{First: []FileRefusal{{Path: bad, Reason: bad}}}, DatabaseOpenOnHost{Database{Path: bad}},
		CopyConflict{Paths: list}, FoldersNotCopied{list, bad}, CopyCutOff{bad}, UndoIncomplete{Cause: bad}, ScratchHasProtected{list},
		ForeignPackages{Dir: bad, Example: bad}, DependenciesOutside{list}, HostPackagesMissing{Failures: []error{err}},
		MalwareDeleted{Path: bad}, ReleaseWithheld{Name: bad, Version: bad}, OlderReleaseChosen{Name: bad, Chosen: bad, Newest: bad},
		RequestRefused{bad, bad, bad, bad, bad}, RegistryNeedsToken{bad, bad}, PortListLost{bad},
		VariablesNotPassed{Names: list}, Untrusted{Keys: list}, SettingNotPassed{Name: bad}, ManifestKeyMisspelt{Path: bad, Written: bad},
		CopyFailed{Cause: bad}, MoveNotApproved{Files: []ScratchFile{{Name: bad}}}, ImageAge{BootFailure: bad},
	} {
		m := fact.Message()
		if all := m.Text + m.Remedy; strings.ContainsAny(all, "\x1b\n") || len(all) > 2000 {
			t.Errorf("%T: got %d bytes, starting with %.80q", fact, len(all), all)
		}
	}
}

func TestAFactAsAnErrorKeepsItsRemedy(t *testing.T) {
	fact := FileOutside{Path: "/100%/a.js"}
	if err, m := Error(fact), fact.Message(); err.Error() != m.Text || hint.Of(err) != m.Remedy || m.Remedy == "" {
		t.Errorf("got %q with the remedy %q, want %+v", err, hint.Of(err), m)
	}
}

func TestListsNameTheFirstFewAndCountTheRest(t *testing.T) {
	held := append([]HeldChange{{Change: "added", Path: ".vscode", Reason: "the editor obeys it", Folder: true, Files: 2}},
		slices.Repeat([]HeldChange{{Change: "modified", Path: "a.js", Reason: "an install changed it"}}, 9)...)
	files := append([]ScratchFile{{"app", fs.ModeDir}, {"link", fs.ModeSymlink}}, slices.Repeat([]ScratchFile{{Name: "a"}}, 19)...)
	packages := append(BlockedPackages{{"a@1", "high", "ID-1"}}, slices.Repeat(BlockedPackages{{Release: "b@1"}}, 6)...)
	for want, fact := range map[string]Fact{
		"held back these changes by `npm i`:\n  added    .vscode/ with 2 files: the editor obeys it\n  modified a.js: an install changed it" +
			strings.Repeat("\n  modified a.js", 6) + "\n  and 2 more": ChangesHeld{"npm i", held},
		"the command made app/, link (a symlink), " + strings.Repeat("a, ", 18) + "and 1 more\nMove to /code?": MoveQuestion{files, "/code"},
		"emptied the sandbox's package caches, which held a@1 (high, ID-1), b@1, b@1, b@1, b@1, 2 more":        CachesEmptied{packages},
	} {
		if got := fact.Message().Text; got != want {
			t.Errorf("%T: got %q, want %q", fact, got, want)
		}
	}
}
