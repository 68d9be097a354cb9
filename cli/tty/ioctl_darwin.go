package tty

import "golang.org/x/sys/unix"

const (
	getSettings = unix.TIOCGETA
	setSettings = unix.TIOCSETA
	// setAndDiscard also drops what has been typed and not yet read.
	setAndDiscard = unix.TIOCSETAF
	// countUnread is FIONREAD, which x/sys lacks.
	countUnread = 0x4004667f
)
