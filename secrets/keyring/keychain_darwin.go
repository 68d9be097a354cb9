//go:build cgo

package keyring

import (
	"context"
	"errors"
	"fmt"

	"github.com/keybase/go-keychain"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
)

// For returns the keyring of the user whose environment is env.
func For(environ.Env) Keyring { return loginKeychain{} }

type loginKeychain struct{}

func (loginKeychain) Get(ctx context.Context, item Item) ([]byte, error) {
	return call(ctx, item, func() ([]byte, error) {
		value, err := keychain.GetGenericPassword(item.Service, item.Account, "", "")
		if value == nil && err == nil {
			return nil, ErrNotFound
		}
		return value, err
	})
}

func (loginKeychain) Set(ctx context.Context, item Item, label string, value []byte) error {
	_, err := call(ctx, item, func() ([]byte, error) {
		err := keychain.AddItem(keychain.NewGenericPassword(item.Service, item.Account, label, value, ""))
		if !errors.Is(err, keychain.ErrorDuplicateItem) {
			return nil, err
		}
		query, change := keychain.NewItem(), keychain.NewItem()
		query.SetSecClass(keychain.SecClassGenericPassword)
		query.SetService(item.Service)
		query.SetAccount(item.Account)
		change.SetData(value)
		return nil, keychain.UpdateItem(query, change)
	})
	return err
}

func (loginKeychain) Delete(ctx context.Context, item Item) error {
	_, err := call(ctx, item, func() ([]byte, error) {
		return nil, keychain.DeleteGenericPasswordItem(item.Service, item.Account)
	})
	if errors.Is(err, keychain.ErrorItemNotFound) {
		return nil
	}
	return err
}

// call stops waiting for do, which a dialog can block and nothing can interrupt.
func call(ctx context.Context, item Item, do func() ([]byte, error)) ([]byte, error) {
	if item.Service == "" || item.Account == "" {
		return nil, ErrNotFound
	}
	ctx, cancel := context.WithTimeout(ctx, dialogTimeout)
	defer cancel()
	var value []byte
	done := make(chan error, 1)
	go func() {
		done <- panics.Catch(func() (err error) {
			value, err = do()
			return err
		})
	}()
	select {
	case <-ctx.Done():
		return nil, hint.Wrap(fmt.Errorf("%w: its dialog got no answer", ErrLocked), "try again, and answer the Keychain's dialog")
	case err := <-done:
		return value, explain(err)
	}
}

func explain(err error) error {
	switch {
	case errors.Is(err, keychain.ErrorUserCanceled), errors.Is(err, keychain.ErrorAuthFailed), errors.Is(err, keychain.ErrorInteractionNotAllowed):
		return hint.Wrap(fmt.Errorf("%w, or refused fend: %w", ErrLocked, err), "run `security unlock-keychain` and allow fend-helper in the dialog, "+withoutKeyring)
	case errors.Is(err, keychain.ErrorNoSuchKeychain), errors.Is(err, keychain.ErrorNotAvailable):
		return hint.Wrap(fmt.Errorf("%w: %w", ErrAbsent, err), "log in to the Mac's desktop once, "+withoutKeyring)
	}
	return err
}
