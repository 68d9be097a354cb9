//go:build !cgo

package keyring

import (
	"context"
	"fmt"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

// For returns the keyring of the user whose environment is env.
func For(environ.Env) Keyring { return absent{} }

type absent struct{}

var errNoCgo = hint.Wrap(fmt.Errorf("%w: this fend-helper was built without cgo, and so without the Keychain", ErrAbsent),
	"build it on a Mac with `make build`, "+withoutKeyring)

func (absent) Get(context.Context, Item) ([]byte, error)       { return nil, errNoCgo }
func (absent) Set(context.Context, Item, string, []byte) error { return errNoCgo }
func (absent) Delete(context.Context, Item) error              { return errNoCgo }
