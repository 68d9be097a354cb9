package inject

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fend-dev/fend/internal/hint"
)

const (
	// MaxValueSize is the most bytes that a [Value] holds.
	MaxValueSize = 16 << 10

	redacted = "[redacted]"
)

// A Value is a real secret. It prints, logs and marshals as "[redacted]", and
// only [Value.Reveal] gives its text. The zero Value is no secret at all.
type Value struct {
	// text is a function so that reflection cannot print the secret, as fmt would for a Value
	// in an unexported field.
	text func() string
}

// NewValue returns text as a value, if a header can carry it unchanged.
func NewValue(text string) (Value, error) {
	var problem string
	switch {
	case text == "":
		problem = "is empty"
	case len(text) > MaxValueSize:
		problem = fmt.Sprintf("is longer than %d bytes", MaxValueSize)
	case strings.ContainsAny(text, "\r\n"):
		problem = "contains a line break"
	case !utf8.ValidString(text):
		problem = "is not UTF-8 text"
	case strings.ContainsFunc(text, unicode.IsControl):
		problem = "contains a control character"
	case strings.TrimSpace(text) != text:
		problem = "begins or ends with a space"
	default:
		return Value{func() string { return text }}, nil
	}
	return Value{}, hint.Wrap(errors.New("the value "+problem), "a secret travels in an HTTP header: give the token alone, on one line")
}

// IsZero reports whether v holds nothing.
func (v Value) IsZero() bool { return v.text == nil }

// Reveal returns the secret itself.
func (v Value) Reveal() string {
	if v.IsZero() {
		return ""
	}
	return v.text()
}

// String returns "[redacted]".
func (Value) String() string { return redacted }

// Format writes "[redacted]" for every verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue returns "[redacted]".
func (Value) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText returns "[redacted]".
func (Value) MarshalText() ([]byte, error) { return []byte(redacted), nil }
