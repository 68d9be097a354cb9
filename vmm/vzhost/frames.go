package vzhost

import (
	"errors"
	"io"
	"syscall"
	"time"
)

const (
	fullBufferPause = 100 * time.Microsecond
	fullBufferTries = 500
)

// frameLink is the helper's end of the network. Where Linux would block on a
// full socket, macOS fails with ENOBUFS.
type frameLink struct{ io.ReadWriteCloser }

// Write drops the frame in the end, as a network may: a paused VM never drains.
func (l frameLink) Write(frame []byte) (int, error) {
	for range fullBufferTries {
		if n, err := l.ReadWriteCloser.Write(frame); !errors.Is(err, syscall.ENOBUFS) {
			return n, err
		}
		time.Sleep(fullBufferPause)
	}
	return len(frame), nil
}
