package inject

import (
	"bytes"
	"io"
	"log"
)

// filterStandardLog keeps a server's bytes out of the process's standard log.
// When an HTTP/1 server sends more than its answer announced, net/http prints the
// surplus there, which may be an echo of a value. It has no setting against that.
func filterStandardLog() {
	if _, done := log.Writer().(unsolicitedFilter); !done {
		log.SetOutput(unsolicitedFilter{log.Writer()})
	}
}

type unsolicitedFilter struct{ io.Writer }

func (w unsolicitedFilter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("Unsolicited response")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}
