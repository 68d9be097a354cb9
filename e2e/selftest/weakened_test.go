//go:build linux

package selftest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// buildWeakened builds the programs in which a guard can be turned off. See package weakened.
func buildWeakened(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w", "-tags", "grpcnotrace,weakened",
		"-o", dir+"/", "./cmd/fend", "./cmd/fend-helper", "./cmd/fend-agent")
	build.Dir, build.Env = harness.Repo, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, out)
	}
	return dir
}

// withoutGuard returns a folder of the weakened programs, in which one guard is off.
func withoutGuard(t *testing.T, built, guard string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for from, to := range map[string]string{"fend": "fend", "fend-helper": "fend-helper", "fend-agent": "fend-agent-linux-" + runtime.GOARCH} {
		harness.Check(t, os.Link(filepath.Join(built, from), filepath.Join(dir, to)))
	}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "off"), []byte(guard), 0o644))
	return dir
}
