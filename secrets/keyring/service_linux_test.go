package keyring_test

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/secrets/keyring"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

var item = keyring.Item{Service: "fend-test", Account: "TOKEN"}

func TestValuesAreSetReplacedAndDeleted(t *testing.T) {
	bus := keyringtest.NewGNOME(t)
	// Without the address, the bus is found in the runtime folder.
	ring := keyring.For(environ.Env{"XDG_RUNTIME_DIR": filepath.Dir(strings.TrimPrefix(bus.Address, "unix:path="))})
	for _, want := range []string{"first", "second"} {
		if err := ring.Set(t.Context(), item, "label", []byte(want)); err != nil {
			t.Fatal(err)
		}
		if got, err := ring.Get(t.Context(), item); string(got) != want || err != nil {
			t.Fatalf("Get = %q, %v, want %q", got, err, want)
		}
	}
	if _, err := ring.Get(t.Context(), keyring.Item{Service: "other", Account: item.Account}); !errors.Is(err, keyring.ErrNotFound) {
		t.Errorf("another service's item: %v", err)
	}
	for range 2 {
		if err := ring.Delete(t.Context(), item); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := ring.Get(t.Context(), item); !errors.Is(err, keyring.ErrNotFound) {
		t.Errorf("a deleted item: %v", err)
	}
}

func expectAll(t *testing.T, env environ.Env, want error) {
	t.Helper()
	ring := keyring.For(env)
	_, err := ring.Get(t.Context(), item)
	for _, err := range []error{err, ring.Set(t.Context(), item, "label", []byte("value")), ring.Delete(t.Context(), item)} {
		if !errors.Is(err, want) || hint.Of(err) == "" {
			t.Errorf("with %v: got %v, want %v and a remedy", env, err, want)
		}
	}
}

func TestALockedKeyringIsNotTakenForAnEmptyOne(t *testing.T) {
	bus := keyringtest.NewGNOME(t)
	bus.Lock(t)
	expectAll(t, environ.Env{"DBUS_SESSION_BUS_ADDRESS": bus.Address}, keyring.ErrLocked)
	// With a display, the keyring tries its dialog, which this bus cannot start.
	expectAll(t, environ.Env{"DBUS_SESSION_BUS_ADDRESS": bus.Address, "DISPLAY": "made-up"}, keyring.ErrLocked)
}

func TestNoKeyringIsSaidAndNoneIsStarted(t *testing.T) {
	for _, address := range []string{"", "autolaunch:", "unix:path=" + filepath.Join(t.TempDir(), "none"), keyringtest.NewBus(t).Address} {
		expectAll(t, environ.Env{"DBUS_SESSION_BUS_ADDRESS": address}, keyring.ErrAbsent)
	}
}

func TestASilentBusIsGivenUp(t *testing.T) {
	dir := t.TempDir()
	listener, err := net.Listen("unix", filepath.Join(dir, "bus"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if conn, err := listener.Accept(); err == nil {
			cancel()
			<-t.Context().Done()
			conn.Close()
		}
	}()
	if _, err := keyring.For(environ.Env{"XDG_RUNTIME_DIR": dir}).Get(ctx, item); !errors.Is(err, keyring.ErrAbsent) {
		t.Errorf("got %v", err)
	}
}
