// Package wire converts between Go's strings and protobuf's fields. A string field
// takes only UTF-8, so arguments, variables and paths travel as bytes.
package wire

import (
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
