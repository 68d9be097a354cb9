package keyringtest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/keybase/dbus"
	"github.com/keybase/go-keychain/secretservice"
)

// busConfig names no service folder, so the bus starts nothing, dialogs included.
const busConfig = `<busconfig><type>session</type><listen>%s</listen><auth>EXTERNAL</auth>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

// A Bus is a private session bus. It stops when the test ends.
type Bus struct {
	// Address is the value of DBUS_SESSION_BUS_ADDRESS.
	Address string
	dir     string
	conn    *dbus.Conn
}

// NewBus starts a bus that has no keyring.
func NewBus(t *testing.T) *Bus {
	t.Helper()
	dir, err := os.MkdirTemp("", "fend-bus") // not t.TempDir, as a socket's path must be short
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	b := &Bus{Address: "unix:path=" + filepath.Join(dir, "bus"), dir: dir}
	config := filepath.Join(dir, "bus.conf")
	check(t, os.WriteFile(config, fmt.Appendf(nil, busConfig, b.Address), 0o600))
	daemon := exec.Command("dbus-daemon", "--nofork", "--print-address", "--config-file", config)
	ready, err := daemon.StdoutPipe()
	check(t, err)
	b.start(t, daemon)
	_, err = bufio.NewReader(ready).ReadString('\n')
	check(t, err)
	b.conn, err = dbus.Connect(b.Address)
	check(t, err)
	t.Cleanup(func() { b.conn.Close() })
	return b
}

// NewGNOME starts a bus with an unlocked GNOME Keyring on it.
func NewGNOME(t *testing.T) *Bus {
	t.Helper()
	b := NewBus(t)
	daemon := exec.Command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	daemon.Stdin = strings.NewReader("made-up password")
	b.start(t, daemon)
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		var collection dbus.ObjectPath
		err := b.call("ReadAlias", "default").Store(&collection)
		if err == nil && collection != secretservice.NullPrompt {
			return b
		}
		if time.Since(began) > 2*time.Minute {
			t.Fatalf("the keyring did not start: %v", err)
		}
	}
}

// Lock locks the keyring.
func (b *Bus) Lock(t *testing.T) {
	t.Helper()
	check(t, b.call("Lock", []dbus.ObjectPath{secretservice.DefaultCollection}).Err)
}

func (b *Bus) call(method string, args ...any) *dbus.Call {
	service := b.conn.Object(secretservice.SecretServiceInterface, secretservice.SecretServiceObjectPath)
	return service.Call("org.freedesktop.Secret.Service."+method, secretservice.NilFlags, args...)
}

func (b *Bus) start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	cmd.Env = []string{"HOME=" + b.dir, "XDG_RUNTIME_DIR=" + b.dir, "DBUS_SESSION_BUS_ADDRESS=" + b.Address}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; `scripts/deps.sh test` installs it", err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended with its bus
		_ = cmd.Wait()
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
