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

// newRelease gives a user one more project, which the last release runs from a FEND_HOME of its own.
func newRelease(t *testing.T, user *harness.User, files harness.Files) release {
	t.Helper()
	bin := cmp.Or(os.Getenv("FEND_BENCH_RELEASE"), filepath.Join(*kept, "release", "bin"))
	if _, err := os.Stat(filepath.Join(bin, "fend")); err != nil {
		giveUp(t, "the last release could not be built, and FEND_BENCH_RELEASE names no other build")
	}
	fend := filepath.Join(installed(t, bin), "fend")
	project := user.Project(t, "released", files).With("FEND_HOME=" + filepath.Join(user.Home, ".released"))
	handOver(t, project.Path)
	t.Cleanup(func() { timed(t, project.Command(fend, "daemon", "stop")) })
	_, version := timed(t, project.Command(fend, "version"))
	return release{project, fend, "The same under " + strings.TrimSpace(version)}
}

func besideRelease(t *testing.T) (app, release) {
	t.Helper()
	a := installApp(t)
	return a, newRelease(t, a.fended.User, harness.Files{"package.json": a.fended.Read(t, "package.json"), "package-lock.json": a.fended.Read(t, "package-lock.json")})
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
