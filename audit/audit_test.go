package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

func newAuditor(t *testing.T, records ...osv.Record) (*Auditor, *osvtest.Server) {
	t.Helper()
	server := osvtest.Start(t, records...)
	return &Auditor{OSV: osv.Client{URL: server.URL, HTTP: &http.Client{}, CacheDir: t.TempDir()}}, server
}

func releases(specs ...string) (packages []lockfile.Package) {
	for _, spec := range specs {
		at := strings.LastIndexByte(spec, '@')
		packages = append(packages, lockfile.Package{Name: spec[:at], Version: spec[at+1:]})
	}
	return packages
}

func check(t *testing.T, a *Auditor, specs ...string) (Result, []string) {
	t.Helper()
	result, err := a.Check(t.Context(), releases(specs...))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, f := range result.Findings {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(f.Package, " ", f.ID, " ", f.Severity, " ", f.Fixed)))
	}
	return result, lines
}

func TestPublicAdvisories(t *testing.T) {
	paths, _ := filepath.Glob("../../shared/data/osv/*.json")
	if len(paths) == 0 {
		t.Skip("no shared advisories")
	}
	records := make([]osv.Record, len(paths))
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err := errors.Join(err, json.Unmarshal(data, &records[i])); err != nil {
			t.Fatal(err)
		}
	}
	auditor, _ := newAuditor(t, records...)
	_, got := check(t, auditor, "lodash@4.17.20", "lodash@4.17.21", "minimist@0.0.8", "minimist@1.2.0", "minimist@0.2.4", "semver@6.3.0", "request@2.88.2",
		"marked@0.3.16", "node-fetch@3.0.0-beta.8", "node-fetch@3.0.0-beta.10", "debug@4.4.2", "chalk@5.6.1", "chalk@5.6.2", "dagster-docs@1.0.0",
		"@amber-team/eslint-config@1.0.0", "event-stream@3.3.6", "flatmap-stream@0.1.1", "marky-markdown@9.0.0")
	want := []string{
		"chalk@5.6.1 MAL-2025-46969 malware", "dagster-docs@1.0.0 MAL-2024-7846 malware", "debug@4.4.2 MAL-2025-46974 malware 4.4.3",
		"event-stream@3.3.6 GHSA-mh6f-8j2x-4483 malware 4.0.0", "flatmap-stream@0.1.1 GHSA-mh6f-8j2x-4483 malware",
		"minimist@0.0.8 GHSA-xvch-5gv4-984h critical 0.2.4", "minimist@1.2.0 GHSA-xvch-5gv4-984h critical 1.2.6",
		"lodash@4.17.20 GHSA-35jh-r3h4-6jhm high 4.17.21", "lodash@4.17.20 GHSA-29mw-wpgm-hmr9 medium 4.17.21", "semver@6.3.0 GHSA-c2qf-rxjj-qqgw high 6.3.1",
		"marked@0.3.16 GHSA-p9wx-2529-fp83 medium 0.3.17", "marky-markdown@9.0.0 GHSA-pxmp-fwjc-4x7q medium", "request@2.88.2 GHSA-p8p7-x288-28g6 medium",
		"node-fetch@3.0.0-beta.8 GHSA-w7rc-rwvf-8q5r low 3.0.0-beta.9",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestVectorsAreScored(t *testing.T) {
	for vector, want := range map[string]Severity{
		"CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H":                    Critical,
		"CVSS:3.0/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H":                    High,
		"CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N": Critical,
		"CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:L/SC:N/SI:N/SA:N": Medium,
		"CVSS:4.0/AV:P/AC:H/AT:P/PR:H/UI:A/VC:L/VI:N/VA:N/SC:N/SI:N/SA:N": Low,
		"CVSS:4.0/": Medium, "": Medium,
	} {
		if got := severityOf(&osv.Record{Severity: []osv.Vector{{Score: vector}}}, lockfile.Package{}); got != want {
			t.Errorf("%q: got %s, want %s", vector, got, want)
		}
	}
}

func TestBatchesPagesAndRetries(t *testing.T) {
	auditor, server := newAuditor(t)
	for i := range 5 {
		server.Put(osvtest.Vulnerability(fmt.Sprint("GHSA-", i), "p999", "", "LOW"))
	}
	server.Page(2)
	server.Fail(http.StatusServiceUnavailable, http.StatusTooManyRequests)
	var specs []string
	for i := range 2500 {
		specs = append(specs, fmt.Sprintf("p%d@1.0.0", i))
	}
	result, found := check(t, auditor, append(specs, specs...)...)
	if asked := len(server.Asked()); result.Checked != 2500 || len(found) != 5 || asked != 2503 {
		t.Errorf("checked %d in %d queries, and found %v", result.Checked, asked, found)
	}
}

func TestOneOddNameDoesNotFailTheBatch(t *testing.T) {
	auditor, server := newAuditor(t, osvtest.Malware("MAL-1", "evil", "1.0.0"))
	server.Reject("odd")
	auditor.PrivateScopes = []string{"@acme"}
	result, found := check(t, auditor, "a@1.0.0", "odd@1.0.0", "evil@1.0.0", "@1.0.0", "b@", "c\x1b@1.0.0", "@acme/a@1.0.0", "@acmes/a@1.0.0")
	if result.Checked != 3 || result.Private != 1 || len(result.Unchecked) != 4 || len(found) != 1 {
		t.Errorf("%+v", result)
	}
}

func TestHostileAdvisoryStaysText(t *testing.T) {
	record := osvtest.Vulnerability("../x\x1b", "a", "1.0.1 || https://files.example.test/a.tgz", "HIGH")
	record.Summary = "\x1b]0;\u202e" + strings.Repeat("x", 1<<20)
	auditor, _ := newAuditor(t, record)
	result, _ := check(t, auditor, "a@0.1.0")
	finding := newFinding(lockfile.Package{Name: "a", Version: "0.1.0"}, &record)
	for _, f := range append(result.Findings, finding) {
		if text := fmt.Sprint(f); strings.ContainsAny(text, "\x1b\u202e") || len(text) > 500 || f.Fixed != "" {
			t.Errorf("%.600q", text)
		}
	}
}

func TestCacheIsKeyedByIDAndTime(t *testing.T) {
	record := osvtest.Vulnerability("GHSA-1", "a", "1.0.1", "LOW")
	auditor, server := newAuditor(t, record)
	expect := func(when string, fetches int) {
		t.Helper()
		if _, found := check(t, auditor, "a@1.0.0"); len(found) != 1 || len(server.Fetched()) != fetches {
			t.Fatalf("%s: found %v with %d fetches, want %d", when, found, len(server.Fetched()), fetches)
		}
	}
	expect("first", 1)
	expect("cached", 1)
	record.Modified = "2030-01-01T00:00:00Z"
	server.Put(record)
	expect("modified", 2)
	auditor.OSV.Refresh = true
	expect("refreshed", 3)
	auditor.OSV.Refresh = false

	files, _ := filepath.Glob(filepath.Join(auditor.OSV.CacheDir, "*"))
	overwrite := func(text string) {
		if err := os.WriteFile(files[0], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	overwrite("{")
	expect("damaged", 4)
	expect("mended", 4)
	const newer = `{"format": 2, "record": []}`
	overwrite(newer)
	expect("newer", 5)
	if text, _ := os.ReadFile(files[0]); string(text) != newer {
		t.Errorf("a newer format became %s", text)
	}
}

func scripted(t *testing.T, batch, record string) *Auditor {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			fmt.Fprint(w, batch)
		case record == "":
			http.NotFound(w, r)
		default:
			fmt.Fprint(w, record)
		}
	}))
	t.Cleanup(server.Close)
	return &Auditor{OSV: osv.Client{URL: server.URL, HTTP: server.Client()}}
}

const malwareHit = `{"results": [{"vulns": [{"id": "MAL-1"}]}]}`

func TestWithdrawnRecordIsNoFinding(t *testing.T) {
	for record, want := range map[string]int{`{"id": "MAL-1"}`: 1, `{"id": "MAL-1", "withdrawn": "2025-01-01T00:00:00Z"}`: 0} {
		if _, found := check(t, scripted(t, malwareHit, record), "a@1.0.0"); len(found) != want {
			t.Errorf("%s: %v", record, found)
		}
	}
}

func TestAnIncompleteAnswerIsNeverClean(t *testing.T) {
	for _, batch := range []string{"<html>", "{}", "null", `{"results": []}`, `{"results": [{"next_page_token": "again"}]}`, malwareHit} {
		result, err := scripted(t, batch, "").Check(t.Context(), releases("a@1.0.0"))
		if !errors.Is(err, ErrUnreachable) || (len(result.Findings) == 1) != (batch == malwareHit) {
			t.Errorf("%s: %+v, %v", batch, result, err)
		}
	}
	auditor, server := newAuditor(t)
	server.Reject("a")
	if _, err := auditor.Check(t.Context(), releases("a@1.0.0")); !errors.Is(err, ErrUnreachable) {
		t.Errorf("every query rejected: %v", err)
	}
}
