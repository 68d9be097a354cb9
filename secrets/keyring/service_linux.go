package keyring

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/keybase/dbus"
	"github.com/keybase/go-keychain/secretservice"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	secretAPI = "org.freedesktop.Secret."
	// answerTime bounds the calls that cannot open a dialog.
	answerTime = 10 * time.Second
)

// For returns the keyring of the user whose environment is env.
func For(env environ.Env) Keyring {
	s := service{hasDisplay: env["DISPLAY"] != "" || env["WAYLAND_DISPLAY"] != ""}
	// Other transports would start a bus, or carry values over a network.
	for address := range strings.SplitSeq(env["DBUS_SESSION_BUS_ADDRESS"], ";") {
		if strings.HasPrefix(address, "unix:") {
			s.address = address
			return s
		}
	}
	if dir := env["XDG_RUNTIME_DIR"]; filepath.IsAbs(dir) {
		s.address = "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(dir, "bus"))
	}
	return s
}

// service is the Secret Service on one bus. It has a connection of its own,
// since that of secretservice.NewService goes by the process's environment, may
// start a bus, and can be neither interrupted nor closed.
type service struct {
	address    string
	hasDisplay bool
}

// A connection is one connection to the Secret Service, on which the default collection is unlocked.
type connection struct {
	conn    *dbus.Conn
	session secretservice.Session
}

func attributes(item Item) map[string]string {
	return map[string]string{"service": item.Service, "account": item.Account}
}

func (s service) Get(ctx context.Context, item Item) (value []byte, err error) {
	err = s.withConnection(ctx, func(ctx context.Context, c connection) error {
		paths, err := c.search(ctx, item)
		if err != nil {
			return err
		}
		if len(paths) == 0 {
			return ErrNotFound
		}
		// Some keyrings lock each item by itself.
		if err := c.unlock(ctx, paths[0], s.hasDisplay); err != nil {
			return err
		}
		var secret secretservice.Secret
		err = c.call(ctx, paths[0], "Item.GetSecret", c.session.Path).Store(&secret)
		value = secret.Value
		return err
	})
	return value, err
}

func (s service) Set(ctx context.Context, item Item, label string, value []byte) error {
	return s.withConnection(ctx, func(ctx context.Context, c connection) error {
		secret, err := c.session.NewSecret(value)
		if err != nil {
			return err
		}
		const replace = true
		var created, prompt dbus.ObjectPath
		properties := secretservice.NewSecretProperties(label, attributes(item))
		if err := c.call(ctx, secretservice.DefaultCollection, "Collection.CreateItem", properties, secret, replace).Store(&created, &prompt); err != nil {
			return err
		}
		return c.await(ctx, prompt)
	})
}

func (s service) Delete(ctx context.Context, item Item) error {
	return s.withConnection(ctx, func(ctx context.Context, c connection) error {
		paths, err := c.search(ctx, item)
		for _, path := range paths {
			var prompt dbus.ObjectPath
			if err := c.call(ctx, path, "Item.Delete").Store(&prompt); err != nil {
				return err
			}
			err = errors.Join(err, c.await(ctx, prompt))
		}
		return err
	})
}

func (s service) withConnection(ctx context.Context, do func(context.Context, connection) error) error {
	if s.address == "" {
		return absent("this session has no D-Bus")
	}
	ctx, cancel := context.WithTimeout(ctx, dialogTimeout)
	defer cancel()
	silent := time.AfterFunc(answerTime, cancel)
	defer silent.Stop()
	conn, err := dbus.Connect(s.address, dbus.WithContext(ctx))
	if err != nil {
		return absent("this session's D-Bus does not answer")
	}
	defer conn.Close()

	// Values travel unencrypted: only the user can listen on this bus, and the user can ask for them anyway.
	c := connection{conn, secretservice.Session{Mode: secretservice.AuthenticationInsecurePlain}}
	var output dbus.Variant
	err = c.call(ctx, secretservice.SecretServiceObjectPath, "Service.OpenSession", c.session.Mode, dbus.MakeVariant("")).Store(&output, &c.session.Path)
	if err != nil {
		return absent("no Secret Service answers on this session's D-Bus")
	}
	var collection dbus.ObjectPath
	err = c.call(ctx, secretservice.SecretServiceObjectPath, "Service.ReadAlias", "default").Store(&collection)
	if err != nil || collection == secretservice.NullPrompt {
		return absent("the Secret Service has no default collection")
	}
	silent.Stop()
	if err = c.unlock(ctx, collection, s.hasDisplay); err == nil {
		err = do(ctx, c)
	}
	if err != nil && hint.Of(err) == "" && !errors.Is(err, ErrNotFound) {
		return hint.Wrap(fmt.Errorf("the keyring failed: %w", err), "check that it runs and is unlocked, "+withoutKeyring)
	}
	return err
}

func absent(why string) error {
	return hint.Wrap(fmt.Errorf("%w: %s", ErrAbsent, why), "start one, such as GNOME Keyring or KeePassXC, "+withoutKeyring)
}

var errStillLocked = hint.Wrap(ErrLocked, "unlock it, as logging in to the desktop does, "+withoutKeyring)

func (c connection) call(ctx context.Context, path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	return c.conn.Object(secretservice.SecretServiceInterface, path).CallWithContext(ctx, secretAPI+method, secretservice.NilFlags, args...)
}

func (c connection) search(ctx context.Context, item Item) (paths []dbus.ObjectPath, err error) {
	err = c.call(ctx, secretservice.DefaultCollection, "Collection.SearchItems", attributes(item)).Store(&paths)
	return paths, err
}

// unlock opens a dialog only for a caller who can see it.
func (c connection) unlock(ctx context.Context, path dbus.ObjectPath, hasDisplay bool) error {
	var unlocked []dbus.ObjectPath
	var prompt dbus.ObjectPath
	if err := c.call(ctx, secretservice.SecretServiceObjectPath, "Service.Unlock", []dbus.ObjectPath{path}).Store(&unlocked, &prompt); err != nil {
		return err
	}
	if prompt != secretservice.NullPrompt && !hasDisplay {
		return errStillLocked
	}
	return c.await(ctx, prompt)
}

// await shows the keyring's dialog, if it has one. Closing the connection takes it away.
func (c connection) await(ctx context.Context, prompt dbus.ObjectPath) error {
	if prompt == secretservice.NullPrompt {
		return nil
	}
	signals := make(chan *dbus.Signal, 8)
	c.conn.Signal(signals)
	defer c.conn.RemoveSignal(signals)
	if c.conn.AddMatchSignalContext(ctx, dbus.WithMatchObjectPath(prompt)) != nil || c.call(ctx, prompt, "Prompt.Prompt", "").Err != nil {
		return errStillLocked
	}
	// The loop ends when ctx does, because that closes the connection and with it the channel.
	for signal := range signals {
		if signal.Path == prompt && signal.Name == secretAPI+"Prompt.Completed" && len(signal.Body) > 0 {
			if dismissed, ok := signal.Body[0].(bool); ok && !dismissed {
				return nil
			}
			break
		}
	}
	return errStillLocked
}
