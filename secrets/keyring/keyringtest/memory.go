package keyringtest

import (
	"context"
	"sync"

	"github.com/fend-dev/fend/secrets/keyring"
)

// Memory is a keyring. The zero Memory is empty and ready for use.
type Memory struct {
	// Err, if set, is what every method fails with.
	Err   error
	items sync.Map
}

// Get implements [keyring.Keyring].
func (m *Memory) Get(_ context.Context, item keyring.Item) ([]byte, error) {
	if m.Err != nil {
		return nil, m.Err
	}
	value, ok := m.items.Load(item)
	if !ok {
		return nil, keyring.ErrNotFound
	}
	return []byte(value.(string)), nil
}

// Set implements [keyring.Keyring].
func (m *Memory) Set(_ context.Context, item keyring.Item, _ string, value []byte) error {
	if m.Err == nil {
		m.items.Store(item, string(value))
	}
	return m.Err
}

// Delete implements [keyring.Keyring].
func (m *Memory) Delete(_ context.Context, item keyring.Item) error {
	if m.Err == nil {
		m.items.Delete(item)
	}
	return m.Err
}

// Len counts the items.
func (m *Memory) Len() (count int) {
	for range m.items.Range {
		count++
	}
	return count
}
