//go:build linux

package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/bench/report"
	"github.com/fend-dev/fend/e2e/harness"
)

// A release is the programs of another build, with a project of their own.
type release struct {
	harness.Folder
	// fend is the path of its client, and baseline its name in the table.
	fend, baseline string
}

func besideRelease(t *testing.T) (app, release) {
	t.Helper()
	fend := filepath.Join(cmp.Or(os.Getenv("FEND_BENCH_RELEASE"), filepath.Join(*kept, "release", "bin")), "fend")
	if _, err := os.Stat(fend); err != nil {
		giveUp(t, "the last release could not be built, and FEND_BENCH_RELEASE names no other build")
	}
	a := installApp(t)
	files := harness.Files{"package.json": a.fended.Read(t, "package.json"), "package-lock.json": a.fended.Read(t, "package-lock.json")}
	other := a.fended.Project(t, "released", files).With("FEND_HOME=" + filepath.Join(a.fended.Home, ".released"))
	handOver(t, other.Path)
	t.Cleanup(func() { timed(t, other.Command(fend, "daemon", "stop")) })
	_, version := timed(t, other.Command(fend, "version"))
	return a, release{other, fend, "The same under " + strings.TrimSpace(version)}
}

// againstRelease measures this checkout beside the programs of another, in one project each.
func againstRelease(t *testing.T) {
	a, r := besideRelease(t)
	other, released, baseline := r.Folder, r.fend, r.baseline
	install := func(project harness.Folder, fend string) sampler {
		return func() float64 {
			settle()
			seconds := running(t, project, fend, append([]string{"npm"}, npmCI...)...)()
			harness.Equal(t, "files installed", countFiles(t, project), a.files)
			return seconds
		}
	}
	compare(t, report.Comparison{Work: fmt.Sprintf("`npm ci` of %s files, caches warm", thousands(a.files)), Baseline: baseline, Target: report.AtMost(1.03)},
		15, install(a.fended, "fend"), install(other, released))
	compare(t, report.Comparison{Work: "Warm `fend true` in that project", Baseline: baseline, Target: report.AtMost(1)},
		300, running(t, a.fended, "fend", "true"), running(t, other, released, "true"))
}
