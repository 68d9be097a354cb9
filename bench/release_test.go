//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/bench/report"
	"github.com/fend-dev/fend/e2e/harness"
)

// againstRelease measures this checkout beside the programs of another, in one project each.
func againstRelease(t *testing.T) {
	dir := os.Getenv("FEND_BENCH_RELEASE")
	if dir == "" {
		giveUp(t, "FEND_BENCH_RELEASE does not name the bin folder of another build")
	}
	released := filepath.Join(dir, "fend")
	a := installApp(t)
	files := harness.Files{"package.json": a.fended.Read(t, "package.json"), "package-lock.json": a.fended.Read(t, "package-lock.json")}
	other := a.fended.Project(t, "released", files).With("FEND_HOME=" + filepath.Join(a.fended.Home, ".released"))
	handOver(t, other.Path)
	t.Cleanup(func() { timed(t, other.Command(released, "daemon", "stop")) })

	install := func(project harness.Folder, fend string) sampler {
		return func() float64 {
			settle()
			seconds := running(t, project, fend, append([]string{"npm"}, npmCI...)...)()
			harness.Equal(t, "files installed", countFiles(t, project), a.files)
			return seconds
		}
	}
	_, version := timed(t, other.Command(released, "version"))
	baseline := "The same under " + strings.TrimSpace(version)
	compare(t, report.Comparison{Work: fmt.Sprintf("`npm ci` of %s files, caches warm", thousands(a.files)), Baseline: baseline, Target: report.AtMost(1.03)},
		21, install(a.fended, "fend"), install(other, released))
	compare(t, report.Comparison{Work: "Warm `fend true` in that project", Baseline: baseline, Target: report.AtMost(1)},
		300, running(t, a.fended, "fend", "true"), running(t, other, released, "true"))
}
