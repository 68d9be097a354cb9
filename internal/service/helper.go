package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/jsonstore"
	"github.com/fend-dev/fend/internal/programs"
)

// ErrNotInstalled means that no manager has the helper.
var ErrNotInstalled = errors.New("the helper is not registered")

// ErrNoManager means that launchd or systemd does not run for this user.
var ErrNoManager = errors.New("does not run for this user")

var store = jsonstore.File{Name: "service.json", Loss: "nothing that `fend daemon install` does not put back"}

// A record says how the helper was registered, so that clients with different
// environments, such as a shell and the menu bar, agree on it.
type record struct {
	jsonstore.Header
	File     string `json:"file"`
	UserHome string `json:"user_home"`
	Cache    string `json:"cache"`
	// Loaded means that the manager has read the file since it last changed.
	Loaded bool `json:"loaded"`
}

// Helper is the registration of one FEND_HOME's helper.
type Helper struct {
	paths   api.Paths
	program string
	manager manager
}

// HelperOf returns the registration of the helper program in own, whether or not it is installed.
func HelperOf(paths api.Paths, own programs.Dir) Helper {
	h := Helper{paths: paths, program: own.Helper(), manager: systemd{findControl("systemctl")}}
	if usesLaunchd(own) {
		h.manager = launchd{findControl("launchctl"), os.Getuid()}
	}
	return h
}

// Manager returns "launchd" or "systemd".
func (h Helper) Manager() string { return h.manager.String() }

func (h Helper) job(r record) job {
	return job{role: "helper", program: h.program, userHome: r.UserHome, paths: api.PathsIn(h.paths.Home, r.Cache)}
}

func (h Helper) read() (r record, err error) {
	if _, err := os.Stat(filepath.Join(h.paths.Home, store.Name)); err != nil {
		return record{}, ErrNotInstalled
	}
	if err := store.Read(h.paths.Home, &r); err != nil {
		return record{}, err
	}
	// A FEND_HOME that was copied has the record of another helper.
	if _, err := os.Stat(r.File); err != nil || filepath.Base(r.File) != filepath.Base(h.manager.file(h.job(r))) {
		return record{}, ErrNotInstalled
	}
	return r, nil
}

// Check returns nil if the helper is registered, and else [ErrNotInstalled] or why it cannot tell.
func (h Helper) Check() error {
	_, err := h.read()
	return err
}

// describe returns what r's file should hold, and whether it does.
func (h Helper) describe(r record) (text []byte, current bool, err error) {
	if err := h.job(r).check(); err != nil {
		return nil, false, err
	}
	text, err = h.manager.describe(h.job(r))
	old, _ := os.ReadFile(r.File)
	return text, bytes.Equal(old, text), err
}

// Install registers the helper to start at login, and returns the path of the plist or unit. It neither
// starts nor stops a helper. changed is false if it was already registered in that way.
func (h Helper) Install(ctx context.Context) (file string, changed bool, err error) {
	r := record{Header: jsonstore.Current(), Cache: h.paths.Cache}
	if r.UserHome, err = userHome(); err != nil {
		return "", false, err
	}
	if err := h.job(r).check(); err != nil {
		return "", false, err
	}
	if err := h.manager.reachable(ctx); err != nil {
		return "", false, fmt.Errorf("%s %w: %w", h.manager, ErrNoManager, err)
	}
	err = store.Update(h.paths.Home, func() (any, error) {
		old, err := h.read()
		fresh := errors.Is(err, ErrNotInstalled)
		if err != nil && !fresh {
			return nil, err
		}
		r.File = cmp.Or(old.File, h.manager.file(h.job(r)))
		text, current, err := h.describe(r)
		if err == nil && !current {
			err = writeFile(r.File, text)
		}
		if err != nil {
			return nil, err
		}
		if err = h.manager.enable(ctx, r.File); err != nil && fresh {
			err = errors.Join(err, removeFile(r.File))
		}
		r.Loaded = old.Loaded && current
		return r, err
	})
	return r.File, !r.Loaded, err
}

// Start asks the manager to start the helper, and does not wait for it. If the
// file names another copy of fend, or is another version's, it is written anew.
// The helper must not be running.
func (h Helper) Start(ctx context.Context) error {
	r, err := h.read()
	if err != nil {
		return err
	}
	if _, current, _ := h.describe(r); !current || !r.Loaded {
		if err := store.Update(h.paths.Home, func() (any, error) { return h.renew(ctx) }); err != nil {
			return err
		}
	}
	return h.manager.start(ctx, r.File)
}

// renew rewrites and reloads the file. It checks again whether that is needed, because another client
// may have done it while this one waited for the lock.
func (h Helper) renew(ctx context.Context) (record, error) {
	r, err := h.read()
	if err != nil {
		return r, err
	}
	text, current, err := h.describe(r)
	if err != nil || (current && r.Loaded) {
		return r, err
	}
	// Check the manager before writing: a file that it never reloaded would look up to date from then on.
	if err := h.manager.reachable(ctx); err != nil {
		return r, err
	}
	if !current {
		if err := writeFile(r.File, text); err != nil {
			return r, err
		}
	}
	r.Loaded = true
	return r, h.manager.reload(ctx, r.File)
}

// Halt keeps the manager from restarting a helper that was killed or has crashed.
func (h Helper) Halt(ctx context.Context) error {
	r, err := h.read()
	if err != nil {
		return nil //nolint:nilerr // without a readable record, Start has started nothing
	}
	if err := h.manager.halt(ctx, r.File); err != nil && h.manager.reachable(ctx) == nil {
		return err
	}
	return nil
}

// GiveUp is [Helper.Halt] after a start that failed. The next Start or Install begins afresh.
func (h Helper) GiveUp(ctx context.Context) error {
	return errors.Join(h.Halt(ctx), store.Update(h.paths.Home, func() (any, error) {
		r, err := h.read()
		r.Loaded = false
		return r, err
	}))
}

// Uninstall undoes Install, also if FEND_HOME has been deleted since. The manager
// ends the helper and forgets it, unless inUse says that it must run on.
func (h Helper) Uninstall(ctx context.Context, inUse func() bool) error {
	r, err := h.read()
	if errors.Is(err, ErrNotInstalled) {
		if r.UserHome, err = userHome(); err == nil {
			r.File = h.manager.file(h.job(r))
		}
	}
	if err != nil {
		return err
	}
	recordFile := filepath.Join(h.paths.Home, store.Name)
	if _, err := os.Lstat(r.File); err != nil {
		return cmp.Or(removeFile(recordFile), ErrNotInstalled)
	}
	// Remove the record first, so that no client asks the manager to start the helper in the meantime.
	if err := removeFile(recordFile); err != nil {
		return err
	}
	if !inUse() && h.manager.reachable(ctx) == nil {
		if err := h.manager.halt(ctx, r.File); err != nil {
			return err
		}
	}
	return h.manager.disable(ctx, r.File)
}
