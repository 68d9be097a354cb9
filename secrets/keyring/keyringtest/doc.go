// Package keyringtest has keyrings for tests: one in memory, and on Linux a real
// GNOME Keyring on a bus of its own. Neither touches the user's.
package keyringtest
