package installed

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/ecosystem/install"
)

func TestOnlyPackagesThatChangedDuringTheInstallAreRemoved(t *testing.T) {
	files := map[string]string{}
	changed := []string{
		"project/node_modules/cut/lib", "project/node_modules/@a/cut", "project/node_modules/.cut-Ab3dEf9h", "project/node_modules/.pnpm/cut@1",
		"project/member/node_modules/cut", "project/.yarn/unplugged/cut", "project/node_modules/.vite", "project/other/node_modules/cut",
		"project/src", "project/src/lib", "project/.venv/lib/site-packages/cut-1.dist-info", "home/.local/lib/node_modules/cut",
	}
	for _, dir := range append(changed, "project/node_modules/old", "project/node_modules/@a/old") {
		files[dir+"/f"] = ""
	}
	for _, name := range []string{"other/yarn.lock", "yarn.lock", "node_modules/.yarn-integrity", "node_modules/.pnpm/lock.yaml"} {
		files["project/"+name] = ""
	}
	sandbox, root := newSandbox(t, files)
	check(t, errors.Join(os.Symlink("../src", root+"/project/node_modules/linked"), os.Symlink("../src", root+"/project/node_modules/@linked"),
		os.Symlink(".", root+"/project/src/node_modules"), os.Symlink("../../src", root+"/project/node_modules/cut/link")))

	// The install starts well after all that was written, by the clock of the files.
	cutOff := CutOff{Target: install.TargetProject, Dir: ".", Start: time.Now().Add(200 * time.Millisecond), End: time.Now().Add(time.Hour)}
	if found, err := sandbox.HasPartial(t.Context(), cutOff); found || err != nil {
		t.Fatalf("before any change: %v, %v", found, err)
	}
	for _, dir := range changed {
		for st := (unix.Stat_t{}); time.Unix(st.Ctim.Unix()).Before(cutOff.Start); time.Sleep(time.Millisecond) {
			check(t, errors.Join(os.Chmod(root+"/"+dir, 0o700), unix.Stat(root+"/"+dir, &st)))
		}
	}
	before := filesIn(t, root)
	if found, err := sandbox.HasPartial(t.Context(), cutOff); !found || err != nil || filesIn(t, root) != before {
		t.Fatalf("after the changes: %v, %v, with %s", found, err, filesIn(t, root))
	}
	const (
		global = "home/.local/lib/node_modules/cut/f "
		python = "project/.venv/lib/site-packages/cut-1.dist-info/f "
		kept   = "project/node_modules/.vite/f project/node_modules/@a/old/f project/node_modules/@linked project/node_modules/linked " +
			"project/node_modules/old/f project/other/node_modules/cut/f project/other/yarn.lock " +
			"project/src/f project/src/lib/f project/src/node_modules project/yarn.lock"
	)
	for _, step := range []struct {
		target install.Target
		left   string
	}{{install.TargetProject, global + python + kept}, {install.TargetGlobal, python + kept}, {install.TargetPython, kept}} {
		cutOff.Target = step.target
		if found, err := sandbox.RemovePartial(t.Context(), cutOff); !found || err != nil || filesIn(t, root) != step.left {
			t.Fatalf("%s: %v, %v, and left %s", step.target, found, err, filesIn(t, root))
		}
	}
}
