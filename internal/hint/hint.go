// Package hint attaches a remedy to an error, with [Wrap]. The fend command prints the error as "fend:
// cause" and the remedy under it as "hint: remedy".
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	remedy string
}

func (h hinted) Unwrap() error { return h.error }

// Wrap returns err with a remedy. It returns nil for a nil err.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost remedy in err's chain, or "".
func Of(err error) string {
	if h, ok := errors.AsType[hinted](err); ok {
		return h.remedy
	}
	return ""
}
