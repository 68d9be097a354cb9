package protect

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
)

// A reftable is a binary file of refs and reflog entries: https://git-scm.com/docs/reftable.
// It ends with compressed log blocks, an optional index of those, and a footer.
const (
	logBlock, indexBlock = 'g', 'i'
	// A block starts with its type and three bytes of length.
	blockHeaderSize = 4
	// The footer is the file's header, five positions and a checksum. The last two
	// positions are those of the log blocks and of their index.
	footerExtra, logPositionFromEnd, checksumSize = 5*8 + 4, 2*8 + 4, 4
	// maxInflatedLogs bounds the work that a crafted table can cause.
	maxInflatedLogs = 256 << 20
)

// IsReftable reports whether content is that of a table in git's reftable format.
func IsReftable(content []byte) bool { return bytes.HasPrefix(content, []byte("REFT")) }

// redactReftable returns a valid table of the same length, without the credentials in its
// reflog messages. It returns nil if table is damaged.
func redactReftable(table []byte) []byte {
	headerSize, hashSize := 24, 20
	if len(table) >= 28 && table[4] == 2 {
		if headerSize = 28; string(table[24:28]) == "s256" {
			hashSize = 32
		}
	}
	footer := len(table) - headerSize - footerExtra
	if footer < headerSize || !bytes.HasPrefix(table[footer:], table[:headerSize]) {
		return nil
	}
	position := binary.BigEndian.Uint64(table[len(table)-logPositionFromEnd:])
	switch {
	case position > uint64(footer):
		return nil
	case position == 0 && table[headerSize] != logBlock:
		return table
	}
	start := max(int(position), headerSize)
	// Go compresses a few bytes worse than git does. If the token was too short to make up
	// for that, more of the messages has to go.
	for _, hide := range []func([]byte){cutUserInfo, blankWithToken, blank} {
		blocks, changed, ok := redactLogBlocks(table[:footer], start, headerSize, hashSize, hide)
		switch {
		case !ok:
			return nil
		case !changed:
			return table
		case start+len(blocks) > footer:
			continue
		}
		// The blocks have moved, so the footer drops their index. The space that is left
		// starts like an index, which is where a reader stops.
		out := make([]byte, len(table))
		copy(out, slices.Concat(table[:start], blocks, []byte{indexBlock}))
		copy(out[footer:], table[footer:len(table)-checksumSize-8])
		binary.BigEndian.PutUint32(out[len(out)-checksumSize:], crc32.ChecksumIEEE(out[footer:len(out)-checksumSize]))
		return out
	}
	return nil
}

func hasUserInfo(message []byte) bool {
	return bytes.ContainsRune(message, '@') && !bytes.Equal(message, redactLines(message))
}

func blankWithToken(message []byte) {
	if hasUserInfo(message) {
		blank(message)
	}
}

func blank(text []byte) {
	for i := range text {
		text[i] = ' '
	}
}

// redactLogBlocks returns the log blocks that begin at start. In each block that has a
// credential, it calls hide on every message.
func redactLogBlocks(table []byte, start, headerSize, hashSize int, hide func([]byte)) (blocks []byte, changed, ok bool) {
	for at, inflated := start, 0; at+blockHeaderSize < len(table) && table[at] == logBlock; {
		size := int(binary.BigEndian.Uint32(table[at:])&0xffffff) - blockHeaderSize
		if at == headerSize {
			size -= headerSize // the length of a file's first block includes the file's header
		}
		if inflated += size; size < 0 || inflated > maxInflatedLogs {
			return nil, false, false
		}
		rest := bytes.NewReader(table[at+blockHeaderSize:])
		reader, err := zlib.NewReader(rest)
		if err != nil {
			return nil, false, false
		}
		block, err := io.ReadAll(io.LimitReader(reader, int64(size)+1))
		messages, valid := logMessages(block, hashSize)
		if err != nil || len(block) != size || !valid {
			return nil, false, false
		}
		end := len(table) - rest.Len()
		if slices.ContainsFunc(messages, hasUserInfo) {
			for _, message := range messages {
				hide(message)
			}
			blocks, changed = appendCompressed(append(blocks, table[at:at+blockHeaderSize]...), block), true
		} else {
			blocks = append(blocks, table[at:end]...)
		}
		at = end
	}
	return blocks, changed, true
}

func appendCompressed(to, data []byte) []byte {
	// Neither a valid level nor a write to memory can fail.
	out := bytes.NewBuffer(to)
	writer, _ := zlib.NewWriterLevel(out, zlib.BestCompression)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return out.Bytes()
}

// logMessages returns the parts of an inflated log block that are messages, without their line ends.
func logMessages(block []byte, hashSize int) (messages [][]byte, ok bool) {
	if len(block) < 2 {
		return nil, false
	}
	// The records are followed by offsets of three bytes each, and the count of those.
	end := len(block) - 2 - 3*int(binary.BigEndian.Uint16(block[len(block)-2:]))
	r := recordReader{rest: block[:max(end, 0)], failed: end < 0}
	for len(r.rest) > 0 {
		r.varint() // how much of the key is that of the previous record
		lengthAndType := r.varint()
		r.take(lengthAndType >> 3)
		if lengthAndType&7 == 0 {
			continue // a deletion has only a key
		}
		r.take(2 * hashSize)
		r.take(r.varint()) // name
		r.take(r.varint()) // email
		r.varint()         // time
		r.take(2)          // time zone
		messages = append(messages, bytes.TrimRight(r.take(r.varint()), "\n"))
	}
	return messages, !r.failed
}

// A recordReader reads the fields of records. After a failure it has nothing left.
type recordReader struct {
	rest   []byte
	failed bool
}

func (r *recordReader) take(n int) (field []byte) {
	if n < 0 || n > len(r.rest) {
		r.rest, r.failed = nil, true
		return nil
	}
	field, r.rest = r.rest[:n], r.rest[n:]
	return field
}

// varint reads git's encoding of a number, which differs from that of [binary.Uvarint].
func (r *recordReader) varint() (n int) {
	for b := r.take(1); len(b) == 1; b = r.take(1) {
		if n |= int(b[0] & 0x7f); b[0] < 0x80 {
			break
		}
		n = (n + 1) << 7
	}
	return n
}
