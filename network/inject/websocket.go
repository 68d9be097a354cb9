package inject

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"
)

// The parts of a frame's first two bytes, from RFC 6455, section 5.2.
const (
	finalBit     = 0x80
	reservedBits = 0x70
	opcodeBits   = 0x0f
	controlBit   = 0x08
	maskedBit    = 0x80

	maxShortLength = 125
	length16       = 126
	length64       = 127
)

// maxFragment is the largest payload that is read whole. A larger frame goes on in fragments.
const maxFragment = 1 << 20

// frames masks what a WebSocket server sends, message by message.
type frames struct {
	src           *bufio.Reader
	data, control masker

	// first is the first byte of the frame being read, and left is what remains of its payload.
	first   byte
	left    int64
	payload bytes.Buffer
	masked  []byte
}

func maskFrames(src io.Reader, k masker) io.Reader {
	f := &frames{src: bufio.NewReader(src), data: k, control: k}
	f.control.keepLength = true
	return &stepReader{step: f.step}
}

func (f *frames) step(out []byte) ([]byte, error) {
	if f.left == 0 {
		if err := f.readHead(); err != nil {
			return out, err
		}
	}
	f.payload.Reset()
	n, err := io.CopyN(&f.payload, f.src, min(f.left, maxFragment))
	if err != nil {
		return out, unexpected(err)
	}
	first := f.first
	if f.left -= n; f.left > 0 {
		first &^= finalBit
		f.first &^= opcodeBits
	}
	k := &f.data
	if first&controlBit != 0 {
		k = &f.control
	}
	f.masked = k.mask(f.masked[:0], f.payload.Bytes(), first&finalBit != 0)
	return appendFrame(out, first, f.masked), nil
}

func (f *frames) readHead() error {
	var head [2]byte
	if _, err := io.ReadFull(f.src, head[:]); err != nil {
		return err
	}
	// A compressed (reserved bits) or XOR-masked frame could hide a value from fend that the
	// client can still decode.
	if head[0]&reservedBits != 0 || head[1]&maskedBit != 0 {
		return ErrUnreadable
	}
	length := uint64(head[1])
	if length > maxShortLength {
		var wide [8]byte
		part := wide[:]
		if length == length16 {
			part = wide[6:]
		}
		if _, err := io.ReadFull(f.src, part); err != nil {
			return unexpected(err)
		}
		length = binary.BigEndian.Uint64(wide[:])
	}
	if length > math.MaxInt64 || (head[0]&controlBit != 0 && (length > maxShortLength || head[0]&finalBit == 0)) {
		return ErrUnreadable
	}
	f.first, f.left = head[0], int64(length)
	return nil
}

func appendFrame(out []byte, first byte, payload []byte) []byte {
	switch n := len(payload); {
	case n <= maxShortLength:
		out = append(out, first, byte(n))
	case n <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, first, length16), uint16(n))
	default:
		out = binary.BigEndian.AppendUint64(append(out, first, length64), uint64(n))
	}
	return append(out, payload...)
}
