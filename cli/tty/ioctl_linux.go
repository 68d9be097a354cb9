package tty

import "golang.org/x/sys/unix"

const (
	getSettings = unix.TCGETS
	setSettings = unix.TCSETS
	// setAndDiscard also drops what has been typed and not yet read.
	setAndDiscard = unix.TCSETSF
	countUnread   = unix.TIOCINQ
)
