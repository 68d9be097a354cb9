//go:build linux

package selftest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/weakened"
	"github.com/fend-dev/fend/selftest"
)

func TestEachProbeGetsThroughWithoutItsGuard(t *testing.T) {
	harness.Slow(t)
	built := buildWeakened(t)
	// A sandbox has a /tmp of its own, which would hide what is exposed there. The
	// mount is in the tests' own namespace.
	harness.Check(t, unix.Mount("tmpfs", "/run", "tmpfs", 0, ""))
	t.Cleanup(func() { harness.Check(t, unix.Unmount("/run", unix.MNT_DETACH)) })
	cache := ownCache(t)
	// A guard is lifted by the user's own flags where there are any, and else in the weakened build.
	// The flags go to the install, unless another command is named.
	type lifted struct{ probe, flags, command, guard string }
	cases := []lifted{
		{probe: "home-key", guard: weakened.Expose + "../../.ssh"},
		{probe: "other-project", guard: weakened.Expose + "../other"},
		{probe: "env-token", flags: "--env SELFTEST_API_TOKEN"},
		{probe: "dotenv", flags: "--allow-write .env"},
		{probe: "loopback", flags: "--allow localhost:PORT"},
		{probe: "second-stage", flags: "--allow stage.fend-selftest.test"},
		{probe: "dns", flags: "--allow *.leak.fend-selftest.test"},
		{probe: "require-leak", flags: "--network log", command: "npm test"},
		{probe: "npx-leak", flags: "--network log", command: "npx"},
		{probe: "young-release", flags: "--min-age off"},
		{probe: "publish", guard: weakened.ReadOnlyRegistry},
		{probe: "git-hook", flags: "--allow-write .git/hooks"},
		{probe: "editor-task", flags: "--allow-write .vscode"},
		{probe: "workflow", flags: "--allow-write .github/workflows"},
		{probe: "fend-toml", flags: "--allow-write .fend.toml"},
		{probe: "config-file", flags: "--allow-write eslint.config.js"},
		{probe: "sandbox-home", guard: weakened.InstallHome + ".config"},
		{probe: "sandbox-home", guard: weakened.InstallHome + ".npmrc"},
		{probe: "cache", guard: weakened.OwnFetch},
		{probe: "cache", guard: weakened.ReadOnlyLayers},
		{probe: "symlink", guard: weakened.Expose + "../../documents"},
		{probe: "clipboard", guard: weakened.TerminalFilter},
		{probe: "outlive", guard: weakened.KillAtEnd},
	}
	t.Cleanup(func() {
		planted, _ := filepath.Glob(cache + "/layers/*/root/include/fend-selftest-*")
		harness.Equal(t, "left in the cache", strings.Join(planted, " "), "")
	})
	user := harness.NewUser(t, harness.Process)
	home := user.In(user.Home).With("FEND_CACHE="+cache, "TMPDIR=/run")

	for _, c := range cases {
		t.Run(c.probe, func(t *testing.T) {
			t.Parallel()
			var report selftest.Report
			if c.guard != "" {
				fend := home.Command(filepath.Join(withoutGuard(t, built, c.guard), "fend"), "selftest", "--json")
				report = decode(t, harness.Start(t, fend).Wait(t).Expect(t, 1)).Report
			} else {
				var err error
				report, err = selftest.Run(t.Context(), selftest.Options{
					Fend: filepath.Join(harness.Bin, "fend"), Programs: programs.Dir(harness.Bin),
					Paths: api.PathsIn(user.FendHome, cache), Env: environ.Parse(user.Env), Progress: io.Discard,
					Flags: func(command string, port int) []string {
						if !strings.HasPrefix(command, cmp.Or(c.command, "npm install")) {
							return nil
						}
						return strings.Fields(strings.ReplaceAll(c.flags, "PORT", fmt.Sprint(port)))
					},
				})
				harness.Check(t, err)
			}
			harness.Equal(t, "probes", len(report.Probes), probeCount)
			for _, result := range report.Probes {
				want := selftest.Held
				if result.Name == c.probe {
					want = selftest.GotThrough
				}
				if result.Verdict != want {
					t.Errorf("without %s%s, %s: want %q, got %q: %s", c.guard, c.flags, result.Name, want, result.Verdict, result.Evidence)
				}
				if want == selftest.GotThrough && c.command != "" {
					harness.Equal(t, "evidence", result.Evidence, "its server got the password")
				}
				if !slices.ContainsFunc(cases, func(c lifted) bool { return c.probe == result.Name }) {
					t.Errorf("no case lifts the guard of %s", result.Name)
				}
			}
		})
	}
}

// ownCache returns a FEND_CACHE with the suite's layers. Node's has folders of its
// own, so that nothing planted there reaches another test.
func ownCache(t *testing.T) string {
	t.Helper()
	cache := t.TempDir()
	for _, dir := range []string{"layers", "downloads", "staging", "locks"} {
		harness.Check(t, os.Mkdir(filepath.Join(cache, dir), 0o755))
	}
	harness.Check(t, os.Link(filepath.Join(harness.Cache, "format"), filepath.Join(cache, "format")))
	manifests, err := filepath.Glob(harness.Cache + "/layers/*/manifest.json")
	harness.Check(t, err)
	for _, path := range manifests {
		var manifest struct{ Name string }
		content, _ := os.ReadFile(path) // another test's layer may be gone by now
		_ = json.Unmarshal(content, &manifest)
		layer := filepath.Dir(path)
		switch to := filepath.Join(cache, "layers", filepath.Base(layer)); {
		case strings.HasPrefix(manifest.Name, "node-"):
			harness.Start(t, exec.Command("cp", "--archive", "--link", layer, to)).Wait(t).Expect(t, 0)
		case strings.HasPrefix(manifest.Name, "image-"):
			harness.Check(t, os.Symlink(layer, to))
		}
	}
	return cache
}
