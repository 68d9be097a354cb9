//go:build linux

package menubar_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

// launchctl stands in for launchd with one job, whose program it really starts.
const launchctl = `#!/bin/bash
export PATH=/usr/bin:/bin
cd "$HOME" && echo "$1" >>launchctl.calls
value() { grep -A"$2" "<key>$1<" loaded.plist | sed -n 's/.*<string>\(.*\)<\/string>/\1/p'; }
running() { [ -e launchd.pid ] && grep -qs '^State:.[^Z]' "/proc/$(<launchd.pid)/status"; }
start() {
	running && return
	env -i HOME="$(value HOME 1)" FEND_HOME="$(value FEND_HOME 1)" FEND_CACHE="$(value FEND_CACHE 1)" \
		setsid "$(value ProgramArguments 2)" </dev/null >/dev/null 2>>"$(value StandardErrorPath 1)" &
	echo $! >launchd.pid
}
case "$1 $2" in
print\ gui/*/*) [ -e loaded.plist ] || exit 113 ;;
bootstrap*) cp "$3" loaded.plist && start ;;
kickstart*) [ -e loaded.plist ] || exit 113; start ;;
bootout*) rm loaded.plist 2>/dev/null || exit 3; if running; then kill "$(<launchd.pid)"; fi ;;
esac
`

// bundle makes a Fend.app in folder, and returns the program that opens with it.
func (d *desktop) bundle(t *testing.T, folder string) string {
	t.Helper()
	programs := filepath.Join(d.Dir, folder, "Fend.app/Contents/MacOS")
	d.Host(t, "cd "+harness.Bin+" && install -D -t "+programs+" fend-helper fend-menubar").Expect(t, 0)
	return filepath.Join(programs, "fend-menubar")
}

func (d *desktop) launchAgents(t *testing.T) string {
	t.Helper()
	files, err := filepath.Glob(d.home.Join("Library/LaunchAgents/*"))
	harness.Check(t, err)
	return strings.ReplaceAll(strings.Join(files, " "), d.home.Join("Library/LaunchAgents")+"/", "")
}

func (d *desktop) quit(t *testing.T) {
	t.Helper()
	d.click(t, "Quit")
	d.app.Wait(t).Expect(t, 0)
}

func TestTheFirstLaunchRegistersTheHelperWithLaunchd(t *testing.T) {
	d := newDesktop(t, keyringtest.NewBus)
	d.bin.Write(t, harness.Files{"launchctl": launchctl})
	const both = "dev.fend.helper.plist dev.fend.menubar.plist"

	// macOS runs a downloaded app from such a folder until it has been moved.
	d.app = harness.Start(t, d.command(d.bundle(t, "AppTranslocation/0")))
	d.await(t, noProjects)
	d.await(t, "Could Not Turn On Start at Login")
	harness.Equal(t, "what a temporary copy registered", d.launchAgents(t), "")
	d.quit(t)

	app := d.bundle(t, "Applications")
	d.app = harness.Start(t, d.command(app))
	d.awaitCheck(t, 1, "Start at Login")
	d.await(t, noProjects)
	harness.Equal(t, "what is registered", d.launchAgents(t), both)
	harness.Contains(t, d.home.Read(t, "launchctl.calls"), "enable", "bootstrap")
	harness.Contains(t, d.home.Read(t, "loaded.plist"), filepath.Dir(app)+"/fend-helper")
	harness.Equal(t, "the helper that launchd started", d.home.Read(t, "launchd.pid"), fmt.Sprintln(d.Status(t).Helper.PID))

	d.click(t, "Start at Login")
	d.awaitCheck(t, 0, "Start at Login")
	d.await(t, noProjects)
	harness.Equal(t, "what is registered once it is off", d.launchAgents(t), "")
	harness.Equal(t, "launchd has the job", d.home.Exists("loaded.plist"), false)

	d.quit(t)
	d.app = harness.Start(t, d.command(app))
	d.await(t, noProjects)
	harness.Equal(t, "what a later launch registered", d.launchAgents(t), "")
	d.click(t, "Start at Login")
	d.awaitCheck(t, 1, "Start at Login")
	harness.Equal(t, "what is registered once it is on again", d.launchAgents(t), both)
}

func TestStartAtLoginNeedsNoServiceManager(t *testing.T) {
	d := launched(t, "log")
	for _, want := range []int32{1, 0} {
		d.awaitCheck(t, 1-want, "Start at Login")
		d.click(t, "Start at Login")
		d.awaitCheck(t, want, "Start at Login")
		entries, err := filepath.Glob(d.home.Join(".config/autostart/*.desktop"))
		harness.Check(t, err)
		harness.Equal(t, "autostart entries", len(entries), int(want))
	}
	if _, failed := d.find("Could Not Turn Off Start at Login"); failed {
		t.Error("turning it off failed")
	}
}

// The offer is never accepted here, since that writes to /usr/local/bin.
func TestAnAppBundleOffersThePathOnItsFirstLaunch(t *testing.T) {
	if _, err := os.Stat("/usr/local/bin/fend"); err == nil {
		t.Skip("fend is on this machine's PATH")
	}
	d := newDesktop(t, keyringtest.NewBus)
	bundled := d.bundle(t, "Applications")
	d.Must(t, "daemon", "start")
	d.app = harness.Start(t, d.command(bundled))
	offer := d.nextDialog(t)
	harness.Contains(t, offer.args, "Put fend on the PATH?", "--ok-label=Not Now")
	d.await(t, noProjects)
	d.quit(t)

	d.app = harness.Start(t, d.command(bundled))
	d.await(t, noProjects)
	d.await(t, "Put fend on the PATH…")
	harness.Equal(t, "dialogs", d.home.Read(t, "dialogs"), offer.pid+"\n")
}
