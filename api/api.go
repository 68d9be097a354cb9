// Package api is how a program talks to fend's helper: the gRPC service, where
// its socket is, and how to dial it. Start with [Locate] and [Dial].
//
// It is the only package of this module that is offered to other programs.
package api

// Version is this release's version.
var Version = "0.3.0"

// Exit statuses of fend's own.
const (
	StatusBlocked       = 2
	StatusFailed        = 125
	StatusNotExecutable = 126
	StatusNotFound      = 127
	StatusDeclined      = 130
)

const (
	// InputWindow is how many unacknowledged messages of stdin, and as many of keys, a client may send
	// before later messages, such as a signal, have to wait behind them.
	InputWindow = 8
	// ChunkSize is the most that one message of a command's streams should carry.
	ChunkSize = 128 << 10
	// MaxMessage bounds every message of both services.
	MaxMessage = 8 << 20
	// MaxURL is the longest address that a command may open in the user's browser.
	MaxURL = 8 << 10
)
