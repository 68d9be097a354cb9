package control

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func frame(kind byte, flags uint16, stream, length uint32) []byte {
	header := binary.BigEndian.AppendUint16([]byte{0, kind}, flags)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(header, stream), length)
}

func TestFramesAreCheckedHoweverTheyAreSplit(t *testing.T) {
	ping := frame(2, flagSYN, 0, 1)
	// A body is not looked at, and a window update has none.
	honest := slices.Concat(frame(typeWindowUpdate, 2, agentStream, 1<<30), frame(typeData, 0, portsStream, headerSize), ping,
		frame(typeData, 0, agentStream, 0))
	for fault, last := range map[string][]byte{
		"":                  honest,
		"kind":              ping,
		"stream of its own": frame(typeWindowUpdate, flagSYN, agentStream, 0),
		"its own":           frame(typeData, 0, 2, 0),
		"oversized":         frame(typeData, 0, agentStream, muxWindow+1),
	} {
		sent := slices.Concat(honest, last)
		for _, from := range []io.Reader{bytes.NewReader(sent), iotest.OneByteReader(bytes.NewReader(sent))} {
			got, err := io.ReadAll(&frameChecker{ReadWriteCloser: struct {
				io.Reader
				io.WriteCloser
			}{Reader: from}})
			switch {
			case fault == "" && (err != nil || !bytes.Equal(got, sent)):
				t.Errorf("honest frames came out as %x, %v", got, err)
			case fault != "" && (err == nil || !strings.Contains(err.Error(), fault) || len(got) == len(sent)):
				t.Errorf("want %q, got %v after %d bytes", fault, err, len(got))
			}
		}
	}
}
