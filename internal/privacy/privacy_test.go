package privacy

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/fend-dev/fend/internal/hint"
)

func TestOnlyAProtectedFolderPointsToSystemSettings(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		for name, list := range map[string]func(string) error{
			"refused":    func(string) error { return &os.PathError{Op: "open", Path: dir, Err: syscall.EPERM} },
			"unanswered": func(string) error { <-t.Context().Done(); return nil },
		} {
			if err := checkFolder(t.Context(), dir, list); !strings.Contains(hint.Of(err), "Files and Folders") {
				t.Errorf("%s: %v, with the remedy %q", name, err, hint.Of(err))
			}
		}
		for _, unprotected := range []string{dir, dir + "/gone"} {
			if err := CheckFolder(t.Context(), unprotected); err != nil {
				t.Errorf("%s: %v", unprotected, err)
			}
		}
	})
}

func TestRemedyNamesTheAppWhosePermissionsApply(t *testing.T) {
	for want, env := range map[string]map[string]string{
		"allow Fend in":                  {"XPC_SERVICE_NAME": "dev.fend.helper"},
		"Fend in System":                 {AppVariable: "dev.fend.app"},
		"helper (com.apple.Terminal) in": {AppVariable: "com.apple.Terminal", "XPC_SERVICE_NAME": "0"},
		"started fend's helper in":       nil,
	} {
		if got := remedy("Local Network", func(name string) string { return env[name] }); !strings.Contains(got, want) {
			t.Errorf("with %v: got %q, want %q", env, got, want)
		}
	}
}
