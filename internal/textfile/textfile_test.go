package textfile

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/fend-dev/fend/internal/hint"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	for _, want := range []string{"name = \"Zoë 😀 上\"\nport = 1\n", "a=1", "greeting=नमस्ते 日本語"} {
		crlf := strings.ReplaceAll(want, "\n", "\r\n")
		for name, data := range map[string]string{
			"plain":            want,
			"mark":             "\ufeff" + want,
			"CRLF":             crlf,
			"CR":               strings.ReplaceAll(want, "\n", "\r"),
			"UTF-16LE, marked": inUTF16(binary.LittleEndian, "\ufeff"+crlf),
			"UTF-16BE, marked": inUTF16(binary.BigEndian, "\ufeff"+want),
		} {
			if got, err := Decode([]byte(data)); got != want || err != nil {
				t.Errorf("%s: got %q, %v, want %q", name, got, err, want)
			}
		}
	}
}

func TestUTF16WithoutAMarkIsRefused(t *testing.T) {
	const text = "name = \"Zoë 😀 一\"\n"
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		if got, err := Decode([]byte(inUTF16(order, text))); err == nil || !strings.Contains(err.Error(), "no byte-order mark") {
			t.Errorf("%v: got %q, %v", order, got, err)
		}
	}
}

func TestWhatIsNotTextIsRefusedByName(t *testing.T) {
	marked := inUTF16(binary.LittleEndian, "\ufeffa=1\n")
	for data, want := range map[string]string{
		"a=1\nb=hunter\xe9\n":                "line 2 is not in UTF-8",
		"a=1\n\nb=hunter\x00\n":              "line 3 holds a NUL",
		"\xff\xfe\x00\x00a\x00\x00\x00":      "UTF-32",
		`{\rtf1\ansi a=hunter}`:              "rich text",
		marked + "b":                         "line 2 is not valid UTF-16",
		marked + "\x00\xd8a\x00":             "line 2 is not valid UTF-16",
		marked + "bb=hunter\n":               "line 2 is not in UTF-16",
		"aaaaaaaaaaaa=hunter\n" + marked[2:]: "line 2 holds a NUL",
	} {
		_, err := Decode([]byte(data))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") || hint.Of(err) == "" {
			t.Errorf("Decode(%q): %v, want %q with a remedy", data, err, want)
		}
	}
}

func TestLoadIsBoundedAndNeverWaits(t *testing.T) {
	dir := t.TempDir()
	file, fifo := filepath.Join(dir, "file"), filepath.Join(dir, "fifo")
	if err := errors.Join(os.WriteFile(file, []byte("12345"), 0o600), syscall.Mkfifo(fifo, 0o600)); err != nil {
		t.Fatal(err)
	}
	if data, err := Load(file, 5); string(data) != "12345" || err != nil {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if data, err := Load(os.DevNull, 5); len(data) != 0 || err != nil {
		t.Errorf("%s: %q, %v", os.DevNull, data, err)
	}
	for _, path := range []string{file, fifo, dir} {
		if _, err := Load(path, 4); err == nil {
			t.Errorf("%s was read", path)
		}
	}
	if _, err := Load(file+".not", 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
}
