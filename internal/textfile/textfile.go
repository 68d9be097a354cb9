// Package textfile reads text as people and their editors save it.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fend-dev/fend/internal/hint"
)

const byteOrderMark = "\ufeff"

// Decode returns data as UTF-8 with "\n" line ends and no byte-order mark. Data
// is UTF-8 unless its mark says UTF-16. An error names the cause and the line,
// and never quotes the text.
func Decode(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	// With a lone CR left in, a comment would run on over the settings below it.
	text := strings.ReplaceAll(strings.ReplaceAll(string(decoded), "\r\n", "\n"), "\r", "\n")
	if err == nil {
		err = checkText(data, text)
	}
	if err != nil {
		return "", hint.Wrap(err, "save the file as plain text in UTF-8")
	}
	return text, nil
}

// DecodeLoosely is [Decode] for the files of Node's tools, which read a byte
// that is not UTF-8, such as a letter of Latin-1, as U+FFFD and go on.
func DecodeLoosely(data []byte) (string, error) {
	if !IsUTF16(data) {
		data = bytes.ToValidUTF8(data, []byte("\ufffd"))
	}
	return Decode(data)
}

// IsUTF16 reports whether data has the byte-order mark of UTF-16, which no package manager reads.
func IsUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
}

// Newline returns the first line end of data, which is not UTF-16, or else "\n".
func Newline(data []byte) string {
	switch i := bytes.IndexAny(data, "\r\n"); {
	case i < 0 || data[i] == '\n':
		return "\n"
	case bytes.HasPrefix(data[i:], []byte("\r\n")):
		return "\r\n"
	}
	return "\r"
}

// SavedLike returns data with the byte-order mark and the line ends of model. Both are UTF-8.
func SavedLike(data, model []byte) []byte {
	text := strings.TrimPrefix(string(data), byteOrderMark)
	if bytes.HasPrefix(model, []byte(byteOrderMark)) {
		text = byteOrderMark + text
	}
	return []byte(strings.ReplaceAll(text, Newline(data), Newline(model)))
}

// checkText refuses what the parsers of .npmrc and .env would misread. They
// skip a line that they do not understand, and so would drop a setting such as
// ignore-scripts=true, or keep a damaged value.
func checkText(data []byte, text string) error {
	if strings.HasPrefix(text, `{\rtf`) {
		return errors.New("the file is rich text (RTF)")
	}
	number, isUTF16 := 0, IsUTF16(data)
	for line := range strings.Lines(text) {
		number++
		switch {
		case strings.Contains(line, "\x00"):
			return fmt.Errorf("line %d holds a NUL byte: the file is binary, or in UTF-32, or in UTF-16 with no byte-order mark", number)
		case !utf8.ValidString(line):
			return fmt.Errorf("line %d is not in UTF-8", number)
		case isUTF16 && strings.ContainsRune(line, utf8.RuneError):
			return fmt.Errorf("line %d is not valid UTF-16", number)
		}
	}
	// `echo a=1 >> file` appends UTF-8, which decodes as ideographs, its newline included.
	if isUTF16 && bytes.HasSuffix(data, []byte("\n")) && !strings.HasSuffix(text, "\n") {
		return fmt.Errorf("line %d is not in UTF-16, as the lines before it are", number)
	}
	return nil
}
