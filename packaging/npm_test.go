package packaging

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// An unpacked npm package has stand-ins for the programs of both Macs, and on Linux for its own.
type unpacked struct{ dir, programs string }

func newUnpacked(t *testing.T) unpacked {
	t.Helper()
	r := newRelease(t, "1.2.3")
	read(t, "npm/fend")
	r.must(t, "macos/package.sh", r.dir+"/arm64", r.dist)
	r.must(t, "macos/package.sh", r.dir+"/amd64", r.dist)
	p := unpacked{r.dir, r.dir + "/package/programs/darwin-" + runtime.GOARCH + "/Fend.app/Contents/MacOS"}
	if runtime.GOOS == "linux" {
		writeScript(t, r.dir+"/tools/dpkg-deb", `for last; do :; done; : >"$last"`)
		r.must(t, "linux/package.sh", r.dir+"/"+runtime.GOARCH, r.dist)
		p.programs = r.dir + "/package/programs/linux-" + runtime.GOARCH
	}
	r.must(t, "npm/package.sh", r.dist)
	p.sh(t, "tar xzf 'the dist/fend-1.2.3.tgz' && mkdir bin && ln -s ../package/fend bin/fend && ln -s ../package/fend bin/fend-menubar")
	return p
}

func (p unpacked) try(t *testing.T, script string) (out string, status int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Dir, cmd.Env = p.dir, []string{"HOME=" + p.dir, "PATH=" + p.dir + "/bin:" + os.Getenv("PATH"), "programs=" + p.programs}
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		check(t, err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func (p unpacked) sh(t *testing.T, script string) string {
	t.Helper()
	out, status := p.try(t, script)
	if status != 0 {
		t.Fatalf("%s: status %d\n%s", script, status, out)
	}
	return out
}

func TestNpmPackagePinsEveryFileOfEveryPlatform(t *testing.T) {
	p := newUnpacked(t)
	var manifest struct {
		Version string
		OS, CPU []string
	}
	check(t, json.Unmarshal([]byte(read(t, p.dir+"/package/package.json")), &manifest))
	if want := map[string]string{"linux": "[darwin linux]", "darwin": "[darwin]"}[runtime.GOOS]; fmt.Sprint(manifest) != "{1.2.3 "+want+" [arm64 x64]}" {
		t.Errorf("got %v", manifest)
	}
	launcher := read(t, p.dir+"/package/fend")
	for file := range strings.Lines(p.sh(t, "cd package/programs && find * -type f")) {
		contains(t, launcher, "  "+file)
	}
	contains(t, p.sh(t, "fend; fend-menubar"), "fend 1.2.3\nfend-menubar 1.2.3\n")
}

func TestNpmLauncherRefusesAChangedProgram(t *testing.T) {
	p := newUnpacked(t)
	p.sh(t, `cp -R -p "$programs" good`)
	for name, change := range map[string]string{
		"same size and time": `sed s/1.2.3/6.6.6/ good/fend >"$programs/fend"; touch -r good/fend "$programs/fend"`,
		"another of its own": `cp good/fend-helper "$programs/fend"`,
		"a symlink":          `ln -sf "$PWD/tools/ditto" "$programs/fend"`,
		"one that it starts": `echo >>"$programs/fend-helper"`,
		"a missing one":      `rm "$programs/fend-helper"`,
	} {
		p.sh(t, `rm -r "$programs"; cp -R -p good "$programs"; fend && `+change+`; "$programs/fend"`)
		for range 2 {
			if out, status := p.try(t, "fend"); status != 125 || !strings.HasPrefix(out, "fend: ") || !strings.Contains(out, "so nothing was run\nhint: ") {
				t.Errorf("%s: status %d\n%s", name, status, out)
			}
		}
	}
}

func TestNpmLauncherHashesOnce(t *testing.T) {
	p := newUnpacked(t)
	hashes := func(env string) bool { return strings.Contains(p.sh(t, env+" sh -x bin/fend"), "+ sum=") }
	if !hashes("") || hashes("") {
		t.Error("want the first run alone to hash")
	}
	for range 2 {
		if !hashes("FEND_HOME=/dev/null/home") {
			t.Error("with nowhere to keep the result, want every run to hash")
		}
	}
}

func TestNpmLauncherSeesThroughRosetta(t *testing.T) {
	p := newUnpacked(t)
	for translated, want := range []string{"platform=darwin-amd64", "platform=darwin-arm64"} {
		// Functions stand in, since the launcher puts the system's folders first on its PATH.
		out, _ := p.try(t, fmt.Sprintf("uname() { echo Darwin x86_64; }; sysctl() { echo %d; }; set -x; . package/fend", translated))
		contains(t, out, want)
	}
}
