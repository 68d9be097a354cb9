//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/bench/report"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/network/calllog"
)

// The rare host has as many calls in a small log as in a large one, spread over all of it.
const (
	rareHost  = "rare.example.test"
	rareCalls = 200
)

// withLog returns one of ten projects that share a log of so many calls to 1,000 hosts.
func withLog(t *testing.T, rows int) harness.Folder {
	t.Helper()
	project := newProject(t, harness.Process)
	harness.Check(t, os.Mkdir(project.FendHome, 0o700))
	// A call a second, up to now, and room for all: a faster flood would be folded.
	var now atomic.Int64
	now.Store(time.Now().Unix() - int64(rows))
	clock := func() time.Time { return time.Unix(now.Load(), 0) }
	calls, err := calllog.Open(filepath.Join(project.FendHome, "calls.db"), calllog.Options{MaxBytes: 4 << 30, Now: clock})
	harness.Check(t, err)
	for i := range rows {
		call := calllog.Call{
			ID: calllog.NewID(), Time: clock(), Project: project.Path + strings.Repeat("x", i%10), Command: "npm test", Process: "node",
			Protocol: "tcp", Host: fmt.Sprintf("host-%d.example.test", i/10%1000), Port: 443, Rule: "mode log", BytesSent: 500, BytesReceived: 5000,
		}
		if i%(rows/rareCalls) == 0 {
			call.Host = rareHost
		}
		calls.Record(call)
		if now.Add(1)%10_000 == 0 {
			harness.Check(t, calls.Flush())
		}
	}
	harness.Check(t, calls.Close())
	handOver(t, project.FendHome)
	return project
}

// expectRows checks that the log had so many rows to the last: the helper trims one that is too large.
func expectRows(t *testing.T, project harness.Folder, rows int) {
	t.Helper()
	project.Must(t, "daemon", "stop")
	calls, err := calllog.Open(filepath.Join(project.FendHome, "calls.db"), calllog.Options{MaxBytes: 4 << 30})
	harness.Check(t, err)
	defer calls.Close()
	found := 0
	harness.Check(t, calls.Calls(t.Context(), calllog.Query{}, func(calllog.Call) error { found++; return nil }))
	harness.Equal(t, "rows in the log", found, rows)
}

func logQueries(t *testing.T) {
	large, small := withLog(t, 1_000_000), withLog(t, 100_000)
	for _, query := range []struct {
		work, flag, value string
		rows              int
	}{{"`fend log --tail 100`", "--tail", "100", 100}, {"`fend log --host`", "--host", rareHost, rareCalls}} {
		ask := func(project harness.Folder) sampler {
			return func() float64 {
				seconds, output := timed(t, project.Command("fend", "log", query.flag, query.value))
				harness.Equal(t, "rows shown", strings.Count(output, ".example.test"), query.rows)
				return seconds
			}
		}
		compare(t, report.Comparison{Work: query.work + " at a million rows", Baseline: "At 100,000", Target: report.AtMost(1.2)}, 30, ask(large), ask(small))
	}
	expectRows(t, large, 1_000_000)
	expectRows(t, small, 100_000)
}

// flawed is how many packages have an advisory. The mock goes through all of
// those for each package, so more would make the mock's own time grow.
const flawed = 20

// auditing samples the time of an audit in a new helper, and adds to peaks how
// far it raised that helper's memory.
func auditing(t *testing.T, packages int, peaks *report.Samples) sampler {
	t.Helper()
	var records []osv.Record
	locked := map[string]any{"": map[string]any{"name": "app", "version": "1.0.0"}}
	for i := range packages {
		name := fmt.Sprint("package-", i)
		if i%(packages/flawed) == 0 {
			records = append(records, osvtest.Vulnerability(fmt.Sprint("GHSA-bench-", i), name, "1.0.1", "HIGH"))
		}
		locked["node_modules/"+name] = map[string]any{
			"version": "1.0.0", "resolved": fmt.Sprintf("https://registry.example.test/%s/-/%[1]s-1.0.0.tgz", name),
			"integrity": "sha512-" + strings.Repeat("A", 86) + "==", "license": "MIT",
			"dependencies": map[string]string{fmt.Sprint("package-", i/2): "^1.0.0", fmt.Sprint("package-", i/3): "^1.0.0"},
		}
	}
	lockfile, err := json.MarshalIndent(map[string]any{"name": "app", "lockfileVersion": 3, "packages": locked}, "", "  ")
	harness.Check(t, err)
	project := newProject(t, harness.Process).With("FEND_OSV_URL=" + osvtest.Start(t, records...).URL)
	project.Write(t, harness.Files{"package-lock.json": string(lockfile)})
	return func() float64 {
		project.Must(t, "daemon", "stop")
		helper := project.Status(t).Helper.PID
		settle()
		before := memory(t, helper, "VmRSS")
		// Findings make the status 1.
		seconds, output := timed(t, project.Command("sh", "-c", "fend audit --json; test $? = 1"))
		*peaks = append(*peaks, memory(t, helper, "VmHWM")-before)
		var audit struct {
			TotalPackages int
			Findings      []any
		}
		harness.Check(t, json.Unmarshal([]byte(output), &audit))
		harness.Equal(t, "packages audited", audit.TotalPackages, packages)
		harness.Equal(t, "findings", len(audit.Findings), flawed)
		return seconds
	}
}

func auditGrowth(t *testing.T) {
	var large, small report.Samples
	c := report.Comparison{Work: "`fend audit` of 20,000 packages", Baseline: "Of 2,000", Target: report.AtMost(11)}
	compare(t, c, 9, auditing(t, 20_000, &large), auditing(t, 2000, &small))
	c.Work, c.Unit = "The memory that this adds to the helper", report.Bytes
	record(t, c.Line(large[1:], small[1:]))
}
