// Package keyring keeps values in the operating system's own store: the Keychain
// on macOS, and the Secret Service on Linux. Start with [For].
package keyring

import (
	"context"
	"errors"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

// dialogTimeout leaves time to type a password into the system's own dialog.
const dialogTimeout = time.Minute

// An Item names one value. Neither part may be empty: the Keychain takes that for "any".
type Item struct{ Service, Account string }

// A Keyring holds values. Its methods return once ctx is done, and within about
// a minute. No error holds a value.
type Keyring interface {
	// Get returns [ErrNotFound] for an item that does not exist.
	Get(ctx context.Context, item Item) ([]byte, error)
	// Set replaces the item if it exists. The label is for the system's own windows.
	Set(ctx context.Context, item Item, label string, value []byte) error
	// Delete does nothing to an item that does not exist.
	Delete(ctx context.Context, item Item) error
}

// What a [Keyring] can fail with.
var (
	ErrNotFound = errors.New("the keyring has no such item")
	ErrAbsent   = errors.New("there is no keyring")
	ErrLocked   = errors.New("the keyring is locked")
)

// withoutKeyring is the remedy that always works.
const withoutKeyring = facts.PassVariableAsSecret
