// Package wire converts between Go's values and the API's fields. A string field
// takes only UTF-8, so arguments, variables and paths travel as bytes. It also reads streams.
package wire

import (
	"errors"
	"io"
	"strings"
)

// Strings converts arguments or variables as they arrive.
func Strings(list [][]byte) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = string(item)
	}
	return out
}

// Bytes converts arguments or variables for sending.
func Bytes(list []string) [][]byte {
	out := make([][]byte, len(list))
	for i, item := range list {
		out[i] = []byte(item)
	}
	return out
}

// Text makes text that may quote a path or a file fit for a string field.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// Each gives handle the messages of a stream, until the stream ends or either fails.
func Each[T any](receive func() (T, error), handle func(T) error) error {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			return err
		}
	}
}
