package audit_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/fix"
	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// A lockFormat's entry is given a name, a version and an integrity.
type lockFormat struct{ file, head, entry, tail string }

var lockFormats = map[string]lockFormat{
	"npm":   {"package-lock.json", `{"lockfileVersion": 3, "packages": {"": {}`, ",\n" + `"node_modules/%[1]s-%[2]s/node_modules/%[1]s": {"version": %[2]q, "integrity": %[3]q}`, "}}"},
	"pnpm":  {"pnpm-lock.yaml", "lockfileVersion: '6.0'\npackages:\n", "  /%s@%s:\n    resolution: {integrity: %s}\n", ""},
	"yarn":  {"yarn.lock", "", "%[1]s@%[2]s:\n  version %[2]q\n  integrity %[3]s\n", ""},
	"berry": {"yarn.lock", "__metadata:\n  version: 8\n", "\"%[1]s@npm:%[2]s\":\n  resolution: \"%[1]s@npm:%[2]s\"\n  checksum: %[3]s\n  linkType: hard\n", ""},
	"bun":   {"bun.lock", `{"lockfileVersion": 1, "packages": {`, `"%[1]s-%[2]s/%[1]s": ["%[1]s@%[2]s", "", {}, %[3]q],` + "\n", "}}"},
}

// auditOf returns all that `fend audit` does for a project of size releases, of
// which each name has versions. One name in 20 is asked for, and one in 20 has an advisory.
func auditOf(b *testing.B, format lockFormat, size, versions int) func() {
	root, lock := b.TempDir(), []byte(format.head)
	var direct []string
	var records []osv.Record
	for i := range size / versions {
		name := fmt.Sprint("package-", i*7919%100_003)
		for minor := range versions {
			lock = fmt.Appendf(lock, format.entry, name, fmt.Sprintf("1.%d.0", minor), "sha512-"+strings.Repeat("A", 88))
		}
		if i%20 == 0 {
			direct = append(direct, fmt.Sprintf(`%q: "^1.0.0"`, name))
			records = append(records, osvtest.Vulnerability(fmt.Sprint("GHSA-", i), name, "1.99999.0", "HIGH"))
		}
	}
	for name, text := range map[string]string{format.file: string(lock) + format.tail, "package.json": `{"dependencies": {` + strings.Join(direct, ",") + "}}"} {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	auditor := audit.Auditor{OSV: osv.Client{
		URL: osvtest.Start(b, records...).URL, HTTP: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}, CacheDir: b.TempDir(),
	}}
	return func() {
		files, err := lockfile.Find(root, ".")
		if err != nil {
			b.Fatal(err)
		}
		result, err := auditor.Check(b.Context(), files[0].Packages)
		project := fix.Open(root, files)
		upgrades := project.Upgrades(result.Findings)
		if err != nil || result.Report().GetChecked() != int64(size) || len(upgrades) != len(records)*versions || len(project.Unlocked()) > 0 {
			b.Fatalf("checked %d, with %d upgrades: %v", result.Checked, len(upgrades), err)
		}
	}
}

// cost returns the CPU time and the allocated bytes of one of several runs, the mock's included.
func cost(b *testing.B, run func(), runs int) (seconds, bytes float64) {
	used := func() (float64, float64) {
		runtime.GC()
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9, float64(memory.TotalAlloc)
	}
	secondsBefore, bytesBefore := used()
	for range runs {
		run()
	}
	seconds, bytes = used()
	return (seconds - secondsBefore) / float64(runs), (bytes - bytesBefore) / float64(runs)
}

// BenchmarkScaling reports the cost of 20,000 packages as a multiple of that of 2,000.
func BenchmarkScaling(b *testing.B) {
	compare := func(b *testing.B, small, large func()) {
		small()
		large() // Both have their advisories cached now.
		var times, sizes, seconds []float64
		for b.Loop() {
			smallTime, smallSize := cost(b, small, 10)
			largeTime, largeSize := cost(b, large, 1)
			times, sizes, seconds = append(times, largeTime/smallTime), append(sizes, largeSize/smallSize), append(seconds, largeTime)
		}
		b.ReportMetric(0, "ns/op")
		for unit, values := range map[string][]float64{"x-cpu": times, "x-allocated": sizes, "cpu-s/20000": seconds} {
			slices.Sort(values)
			b.ReportMetric(values[len(values)/2], unit)
		}
	}
	for name, format := range lockFormats {
		b.Run(name, func(b *testing.B) { compare(b, auditOf(b, format, 2000, 2), auditOf(b, format, 20_000, 2)) })
	}
	b.Run("versions-of-one-name", func(b *testing.B) {
		compare(b, auditOf(b, lockFormats["bun"], 2000, 2000), auditOf(b, lockFormats["bun"], 20_000, 20_000))
	})
}
