package vetting

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/installed"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/questions"
)

// A rig is a project whose commands each get a DownloadAuditor. Its fake sandbox only
// records what it is told to do.
type rig struct {
	t           testing.TB
	osv         *osvtest.Server
	known       *audit.KnownMalware
	inventories *Inventories
	root, state string
	hadSandbox  bool
	// listing is the sandbox's answer when it is asked for its packages, and failure its error.
	listing string
	failure error
	actions []string
	// background has the checks that no command waits for.
	background []func(context.Context)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, inventories: &Inventories{}, root: t.TempDir(), state: t.TempDir()}
	r.osv = osvtest.Start(t, osvtest.Malware("MAL-1", "listed", "1.0.0"), osvtest.Vulnerability("GHSA-1", "high", "", "HIGH"),
		osvtest.Vulnerability("GHSA-2", "critical", "", "CRITICAL"))
	r.known = &audit.KnownMalware{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	check(t, r.known.Load())
	return r
}

func release(name string) lockfile.Package { return lockfile.Package{Name: name, Version: "1.0.0"} }

// command returns the DownloadAuditor of a new command, which has no user to ask.
func (r *rig) command(level string) *DownloadAuditor {
	r.t.Helper()
	inventory, err := r.inventories.Open(r.state, func() bool { return r.hadSandbox })
	check(r.t, err)
	inventory.Create()
	d := &DownloadAuditor{
		Rules:     config.Audit{Level: level, Block: config.Severities{"malware"}, Prompt: config.Severities{"critical"}},
		Auditor:   &audit.Auditor{OSV: osv.Client{URL: r.osv.URL, HTTP: http.DefaultClient}, Known: r.known},
		Inventory: inventory, Sandbox: installed.Sandbox{Run: r.run}, Notify: func(...facts.Fact) {},
		Background: func(check func(context.Context)) { r.background = append(r.background, check) },
		Ask: func(context.Context, []audit.Finding) (questions.Answer, error) {
			return questions.Deny, questions.ErrNobody
		},
	}
	d.Start(r.t.Context())
	return d
}

func (r *rig) run(_ context.Context, argv []string) ([]byte, error) {
	i := slices.Index(argv, "-c") + 2
	if action := argv[i]; action == "remove" {
		r.actions = append(r.actions, strings.Join(argv[i:], " "))
	} else {
		r.actions = append(r.actions, action)
	}
	return []byte(r.listing), r.failure
}

// install has the sandbox report a copy of each name, at a path of that name.
func (r *rig) install(names ...string) {
	for _, name := range names {
		r.listing += fmt.Sprintf(`{"name": %q, "version": "1.0.0", "path": "/%[1]s", "private": %v}`, name, name == "own")
	}
}

func (r *rig) lock(names ...string) {
	var entries []string
	for _, name := range names {
		entries = append(entries, fmt.Sprintf(`"node_modules/%s": {"version": "1.0.0"}`, name))
	}
	text := `{"lockfileVersion": 3, "packages": {` + strings.Join(entries, ",") + "}}"
	check(r.t, os.WriteFile(filepath.Join(r.root, "package-lock.json"), []byte(text), 0o600))
}

// start begins a command, and returns the packages that OSV was asked about and what the sandbox was told to do.
func (r *rig) start(d *DownloadAuditor, fetches bool) string {
	r.t.Helper()
	before := len(r.osv.Asked())
	r.actions = nil
	check(r.t, d.Before(r.t.Context(), d.Inventory.Lockfiles(r.root, ".", false), fetches))
	return strings.ReplaceAll(fmt.Sprint(r.osv.Asked()[before:], r.actions), "@1.0.0", "")
}

// failOnce makes OSV fail one check, in a way that the client does not try again.
func (r *rig) failOnce() { r.osv.Fail(http.StatusForbidden) }
