package facts

import (
	"errors"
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
		FoldersNotSearched{list}, TargetsNotProtected{Paths: list}, Scaffolded{list}, FileOutside{Path: bad},
		FilesRefused{First: []FileRefusal{{Path: bad, Reason: bad}}}, DatabaseOpenOnHost{Database{Path: bad}},
		CopyConflict{Paths: list}, FoldersNotCopied{list, bad}, CopyCutOff{bad}, UndoIncomplete{Cause: bad}, ScratchHasProtected{list},
		ForeignPackages{Dir: bad, Example: bad}, DependenciesOutside{list}, HostPackagesMissing{Failures: []error{err}},
		MalwareDeleted{Path: bad}, ReleaseWithheld{Name: bad, Version: bad}, OlderReleaseChosen{Name: bad, Chosen: bad, Newest: bad},
		RequestRefused{bad, bad, bad, bad, bad}, RegistryNeedsToken{bad, bad}, PortListLost{bad},
		VariablesNotPassed{Names: list}, Untrusted{Keys: list}, SettingNotPassed{Name: bad}, ManifestKeyMisspelt{Path: bad, Written: bad},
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
