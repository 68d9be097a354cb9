package audit

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

func loadKnown(t *testing.T, dir string) *KnownMalware {
	t.Helper()
	known := &KnownMalware{Dir: dir, Logger: slog.New(slog.DiscardHandler)}
	if err := known.Load(); err != nil {
		t.Fatal(err)
	}
	return known
}

// duringOutage returns what an auditor that has just started finds while OSV is down.
func duringOutage(t *testing.T, known *KnownMalware, specs ...string) string {
	t.Helper()
	auditor := scripted(t, "<html>", "")
	auditor.Known = known
	result, err := auditor.Check(t.Context(), releases(specs...))
	if !errors.Is(err, ErrUnreachable) {
		t.Fatalf("got %v", err)
	}
	var found []string
	for _, f := range result.Findings {
		found = append(found, fmt.Sprint(f.Package, " ", f.ID, " ", f.Severity))
	}
	return strings.Join(found, ", ")
}

func TestAVerdictOutlastsAnOutageButNotAWithdrawal(t *testing.T) {
	one, every := osvtest.Malware("MAL-1", "one", "1.0.0"), osvtest.Vulnerability("GHSA-2", "every", "", "HIGH")
	every.Database["cwe_ids"] = []any{maliciousCode}
	auditor, server := newAuditor(t, one, every, osvtest.Vulnerability("GHSA-3", "flawed", "", "CRITICAL"))
	dir := t.TempDir()
	auditor.Known = loadKnown(t, dir)
	check(t, auditor, "one@1.0.0", "every@1.0.0", "flawed@1.0.0")

	all := []string{"one@1.0.0", "one@1.0.1", "every@2.0.0", "flawed@1.0.0"}
	if got := duringOutage(t, nil, all...); got != "" {
		t.Errorf("with no memory: %s", got)
	}
	if got := duringOutage(t, loadKnown(t, dir), all...); got != "every@2.0.0 GHSA-2 malware, one@1.0.0 MAL-1 malware" {
		t.Errorf("after a restart: %s", got)
	}
	if auditor.KnownFindings(lockfile.Package{Name: "one", Version: "1.0.0", Ecosystem: lockfile.PyPI}) != nil {
		t.Error("Python's package of the same name counts as malware")
	}
	server.Reject("one")
	if _, found := check(t, auditor, "one@1.0.0", "a@1.0.0"); len(found) != 1 {
		t.Errorf("once OSV rejects the query: %v", found)
	}

	server.Reject()
	one.Withdrawn = "2030-01-01T00:00:00Z"
	server.Put(one)
	if _, found := check(t, auditor, "one@1.0.0"); len(found) != 0 {
		t.Errorf("once withdrawn: %v", found)
	}
	if got := duringOutage(t, loadKnown(t, dir), all...); got != "every@2.0.0 GHSA-2 malware" {
		t.Errorf("after the withdrawal: %s", got)
	}
}

func TestANewerOrDamagedMemoryIsRefusedUntouched(t *testing.T) {
	for text, want := range map[string]string{`{"version": 2, "records": 7}`: "has format 2", `{"version": 1, "rec`: "malware.json"} {
		auditor, _ := newAuditor(t, osvtest.Malware("MAL-1", "one", "1.0.0"))
		auditor.Known = loadKnown(t, t.TempDir())
		path := filepath.Join(auditor.Known.Dir, knownFile.Name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		check(t, auditor, "one@1.0.0")
		after, _ := os.ReadFile(path)
		if err := auditor.Known.Load(); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%s: got %v, and the file is %s", text, err, after)
		}
	}
}
