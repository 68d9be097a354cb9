package app

import (
	"context"
	"errors"

	"github.com/fend-dev/fend/internal/reach"
	"github.com/fend-dev/fend/internal/service"
)

// enableLogin has both the app and the helper start at login. Where no service
// manager runs, the app alone is enough, since it starts the helper.
func (a *app) enableLogin(ctx context.Context) error {
	if err := a.login.Enable(); err != nil {
		return err
	}
	if _, err := reach.Install(ctx, a.paths); !errors.Is(err, service.ErrNoManager) {
		return err
	}
	return nil
}

func (a *app) disableLogin(ctx context.Context) error {
	if _, err := reach.Uninstall(ctx, a.paths); err != nil && !errors.Is(err, service.ErrNotInstalled) {
		return err
	}
	return a.login.Disable()
}
