//go:build linux

package menubar_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const curlRefused = 7

var build = sync.OnceValue(func() error {
	return harness.BuildProgram(menubar(), "./cmd/fend-menubar", runtime.GOARCH, "")
})

func menubar() string { return filepath.Join(harness.Bin, "fend-menubar") }

// standIns are all that the app finds on its PATH. zenity notes its process id
// and arguments, and then runs the script that the test writes to its pipe.
var standIns = harness.Files{
	"xdg-open": "#!/bin/sh\necho \"$1\" >>\"$HOME/opened\"\n",
	"zenity": `#!/bin/sh
export PATH=/usr/bin:/bin
cd "$HOME" && mkfifo "reply.$$" && printf '%s\n' "$@" >"args.$$" && echo $$ >>dialogs
. "./reply.$$"
`,
}

// A desktop is a user with one project, shop, and a session bus of their own.
type desktop struct {
	harness.Folder
	home, bin harness.Folder
	bus       *dbus.Conn
	app       *harness.Job
	notified  notifications
	// dialogs is how many the test has seen.
	dialogs int
}

// newDesktop makes the test a parallel one.
func newDesktop(t *testing.T, newBus func(*testing.T) *keyringtest.Bus) *desktop {
	t.Helper()
	harness.Check(t, build())
	t.Parallel()
	user, address := mocknet.NewUser(t, harness.Process), newBus(t).Address
	user.Env = append(user.Env, "DBUS_SESSION_BUS_ADDRESS="+address)
	d := &desktop{Folder: user.Project(t, "shop", nil), home: user.In(user.Home), bin: user.In(filepath.Join(user.Dir, "bin"))}
	d.bin.Write(t, standIns)
	d.home.Write(t, harness.Files{"opened": "", "dialogs": ""})
	var err error
	d.bus, err = dbus.Connect(address)
	harness.Check(t, err)
	t.Cleanup(func() { d.bus.Close() })
	d.provide(t, "org.freedesktop.Notifications", &d.notified)
	return d
}

// launched returns a desktop whose app is connected, with shop in the given mode.
func launched(t *testing.T, mode string) *desktop {
	t.Helper()
	d := newDesktop(t, keyringtest.NewBus)
	d.Must(t, "net", "mode", mode)
	d.launch(t)
	d.await(t, "shop — stopped")
	return d
}

func (d *desktop) command(program string) *exec.Cmd {
	return d.home.With("PATH=" + d.bin.Path).Command(program)
}

func (d *desktop) launch(t *testing.T) { d.app = harness.Start(t, d.command(menubar())) }

func (d *desktop) provide(t *testing.T, name string, service any) {
	t.Helper()
	path := "/" + strings.ReplaceAll(strings.TrimPrefix(name, "org.kde."), ".", "/")
	harness.Check(t, d.bus.Export(service, dbus.ObjectPath(path), name))
	_, err := d.bus.RequestName(name, 0)
	harness.Check(t, err)
}

func (d *desktop) object(path dbus.ObjectPath) dbus.BusObject {
	return d.bus.Object(fmt.Sprintf("org.kde.StatusNotifierItem-%d-1", d.app.Cmd.Process.Pid), path)
}

// An item is one of com.canonical.dbusmenu.
type item struct {
	ID         int32
	Properties map[string]dbus.Variant
	Children   []dbus.Variant
}

func (i item) is(property string, value any) bool { return i.Properties[property].Value() == value }

// find follows titles down the menu, as far as it is visible.
func (d *desktop) find(titles ...string) (found item, ok bool) {
	var revision uint32
	if d.object("/StatusNotifierItem/menu").Call("com.canonical.dbusmenu.GetLayout", 0, int32(0), int32(-1), []string{}).Store(&revision, &found) != nil {
		return item{}, false
	}
	for _, title := range titles {
		if !slices.ContainsFunc(found.Children, func(child dbus.Variant) bool {
			found = item{}
			return child.Store(&found) == nil && found.is("label", title) && !found.is("visible", false)
		}) {
			return item{}, false
		}
	}
	return found, true
}

func (d *desktop) awaitItem(t *testing.T, titles []string, condition func(item) bool) (found item) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the menu has %q", titles), func() (ok bool) {
		if d.app.Ended() {
			t.Fatalf("the app ended: %v", d.app.Output())
		}
		found, ok = d.find(titles...)
		return ok && condition(found)
	})
	return found
}

func (d *desktop) await(t *testing.T, titles ...string) item {
	t.Helper()
	return d.awaitItem(t, titles, func(item) bool { return true })
}

func (d *desktop) awaitCheck(t *testing.T, state int32, titles ...string) {
	t.Helper()
	d.awaitItem(t, titles, func(i item) bool { return i.is("toggle-type", "checkmark") && i.is("toggle-state", state) })
}

func (d *desktop) awaitGone(t *testing.T, titles ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the menu lacks %q", titles), func() bool { _, ok := d.find(titles...); return !ok })
}

func (d *desktop) click(t *testing.T, titles ...string) {
	t.Helper()
	d.clickItem(t, d.awaitItem(t, titles, func(i item) bool { return i.is("enabled", true) }))
}

// clickItem expects no reply, which Quit may cut off.
func (d *desktop) clickItem(t *testing.T, i item) {
	t.Helper()
	harness.Check(t, d.object("/StatusNotifierItem/menu").
		Call("com.canonical.dbusmenu.Event", dbus.FlagNoReplyExpected, i.ID, "clicked", dbus.MakeVariant(""), uint32(0)).Err)
}

// icon returns the pixels that a panel would draw.
func (d *desktop) icon(t *testing.T) string {
	t.Helper()
	pixmap, err := d.object("/StatusNotifierItem").GetProperty("org.kde.StatusNotifierItem.IconPixmap")
	harness.Check(t, err)
	return fmt.Sprint(pixmap.Value())
}

// awaitOpened returns the address that the browser was given the nth time.
func (d *desktop) awaitOpened(t *testing.T, n int) string { return d.awaitLine(t, "opened", n) }

func (d *desktop) awaitLine(t *testing.T, file string, n int) string {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s has %d lines", file, n), func() bool { return strings.Count(d.home.Read(t, file), "\n") >= n })
	return strings.Split(d.home.Read(t, file), "\n")[n-1]
}

// A dialog is a run of the stand-in for zenity.
type dialog struct{ pid, args, pipe string }

func (d *desktop) nextDialog(t *testing.T) dialog {
	t.Helper()
	d.dialogs++
	pid := d.awaitLine(t, "dialogs", d.dialogs)
	return dialog{pid, d.home.Read(t, "args."+pid), d.home.Join("reply." + pid)}
}

func (g dialog) finish(t *testing.T, script string) {
	t.Helper()
	harness.Check(t, os.WriteFile(g.pipe, []byte(script+"\n"), 0o600))
}

func (g dialog) awaitClosed(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the dialog is closed", func() bool { _, err := os.Stat("/proc/" + g.pid); return err != nil })
}

// notifications stands in for org.freedesktop.Notifications.
type notifications struct {
	mu   sync.Mutex
	text string
}

func (*notifications) GetCapabilities() ([]string, *dbus.Error) {
	return []string{"body", "body-markup"}, nil
}

func (n *notifications) Notify(_ string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.text += title + ": " + body + "\n"
	return 1, nil
}

func (n *notifications) await(t *testing.T, text string) {
	t.Helper()
	harness.Eventually(t, "a notification says "+text, func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return strings.Contains(n.text, text)
	})
}

func curl(server *mocknet.Server) []string { return []string{"curl", "-sS", "http://" + server.Name} }
