//go:build linux

package menubar_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

const (
	noProjects = "No projects yet: try “fend npm install” in one"
	notRunning = "The helper is not running"
)

func TestItStartsTheHelperOnceAndFollowsEachLaterOne(t *testing.T) {
	d := newDesktop(t, keyringtest.NewBus)
	d.launch(t)
	d.await(t, noProjects)

	d.Must(t, "daemon", "stop")
	d.await(t, notRunning)
	harness.Equal(t, "a helper listens", d.home.Exists(".fend/helper.sock"), false)
	d.Must(t, "net", "mode", "off")
	d.awaitCheck(t, 1, "shop — stopped", "Off")

	harness.Check(t, syscall.Kill(d.Status(t).Helper.PID, syscall.SIGKILL))
	d.await(t, notRunning)
	d.click(t, "Start Helper")
	d.awaitCheck(t, 1, "shop — stopped", "Off")
}

func TestItDoesNotHoldBackAnUpgrade(t *testing.T) {
	d := newDesktop(t, keyringtest.NewBus)
	installed := filepath.Join(d.Dir, "installed")
	d.Host(t, "cd "+harness.Bin+" && install -D -t "+installed+" fend fend-helper fend-menubar").Expect(t, 0)
	d.app = harness.Start(t, d.command(installed+"/fend-menubar"))
	d.await(t, noProjects)
	old := d.Status(t).Helper.PID

	d.Host(t, "cd "+installed+" && cp fend-helper new && mv new fend-helper").Expect(t, 0)
	d.Host(t, installed+"/fend net mode off").Expect(t, 0)
	d.awaitCheck(t, 1, "shop — stopped", "Off")
	harness.Equal(t, "the old helper still serves", d.Status(t).Helper.PID == old, false)
}

func TestQuitLeavesSandboxesRunningAndNobodyToAsk(t *testing.T) {
	d := launched(t, "ask")
	server := mocknet.NewServer(t, "api")
	call := d.Start(t, curl(server)...)
	dialog := d.nextDialog(t)
	d.await(t, shop)
	d.click(t, "Quit")
	d.app.Wait(t).Expect(t, 0)
	dialog.awaitClosed(t)
	call.Wait(t).Expect(t, curlRefused, "nobody to ask")
	harness.Equal(t, "the state", d.Sandbox(t).State, "running")
	d.Run(t, curl(server)...).Expect(t, curlRefused, "nobody to ask")
}

type watcher chan string

func (w watcher) RegisterStatusNotifierItem(item string) *dbus.Error {
	w <- item
	return nil
}

func TestItSaysWhyThereIsNoIcon(t *testing.T) {
	d := launched(t, "log")
	d.app.Await(t, "no panel shows tray icons")
	harness.Start(t, d.command(menubar())).Wait(t).Expect(t, 0, "running already")
	noBus := d.With("DBUS_SESSION_BUS_ADDRESS=unix:path=" + d.Join("absent")).Command(menubar())
	harness.Start(t, noBus).Wait(t).Expect(t, 125, "no desktop session", "hint: start it from a desktop")

	panel := make(watcher, 8)
	d.provide(t, "org.kde.StatusNotifierWatcher", panel)
	harness.Equal(t, "what a late panel is given", <-panel, "/StatusNotifierItem")
}

func TestItEndsWithTheSession(t *testing.T) {
	d := launched(t, "log")
	var pid uint32
	harness.Check(t, d.bus.BusObject().Call("org.freedesktop.DBus.GetConnectionUnixProcessID", 0, "org.freedesktop.DBus").Store(&pid))
	harness.Equal(t, "the test's bus has a process id", pid > 1, true)
	harness.Check(t, syscall.Kill(int(pid), syscall.SIGTERM))
	d.app.Wait(t).Expect(t, 0)
}
