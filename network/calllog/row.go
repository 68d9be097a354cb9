package calllog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/safetext"
)

// The longest fields, in characters. A project is cut in bytes, and not escaped:
// it is a path that the host chose, and queries name it.
const (
	maxProject = 4096
	maxLine    = 1024
	maxLabel   = 256
	maxWord    = 64
	// maxStopBytes bounds a command's stops together, so that its row is never taken for a damaged one.
	maxStopBytes = 8 << 10
)

// A table is the name of one of a project's two buckets of rows.
type table string

const (
	calls    table = "calls"
	commands table = "commands"
)

// A key orders rows: the time in Unix nanoseconds, then the ID, big-endian.
type key [16]byte

func keyOf(t time.Time, id uint64) (k key) {
	switch {
	case t.After(time.Unix(0, math.MaxInt64)):
		binary.BigEndian.PutUint64(k[:], math.MaxInt64)
	case t.After(time.Unix(0, 0)):
		binary.BigEndian.PutUint64(k[:], uint64(t.UnixNano()))
	}
	binary.BigEndian.PutUint64(k[8:], id)
	return k
}

func (k key) time() time.Time       { return time.Unix(0, int64(binary.BigEndian.Uint64(k[:]))) }
func (k key) id() uint64            { return binary.BigEndian.Uint64(k[8:]) }
func (k key) compare(other key) int { return bytes.Compare(k[:], other[:]) }

// previous returns the key just before k, or for the zero key, which no row has, k.
func (k key) previous() key {
	for i := len(k) - 1; i >= 0; i-- {
		if k[i]--; k[i] != 0xff {
			return k
		}
	}
	return key{}
}

// A rowID identifies a row in the file.
type rowID struct {
	project string
	table   table
	key     key
}

// A row is an encoded Call or Command. Its value is a run of varints and length-prefixed
// strings, in the order of the fields. The project, time and ID are in its rowID.
type row struct {
	rowID
	value string
}

func byKey(a, b row) int { return a.key.compare(b.key) }

func boundProject(project string) string { return project[:min(len(project), maxProject)] }

func (c Call) bounded() Call {
	c.Project = boundProject(c.Project)
	for _, s := range []*string{&c.Command, &c.Package, &c.Host, &c.Rule, &c.Secret} {
		*s = safetext.Line(*s, maxLabel)
	}
	for _, s := range []*string{&c.Process, &c.Protocol, &c.Address} {
		*s = safetext.Line(*s, maxWord)
	}
	c.Count = max(c.Count, 1)
	return c
}

func (c Command) bounded() Command {
	c.Project = boundProject(c.Project)
	c.Line = safetext.Line(c.Line, maxLine)
	c.Mode = safetext.Line(c.Mode, maxWord)
	var kept []Stop
	size := 0
	for _, stop := range c.Stops {
		for _, s := range stop.fields() {
			*s = safetext.Line(*s, maxLabel)
		}
		if size += len(stop.encoded()); size > maxStopBytes {
			break
		}
		kept = append(kept, stop)
	}
	c.Stops, c.MoreStops = kept, c.MoreStops+len(c.Stops)-len(kept)
	return c
}

func (s *Stop) fields() []*string {
	return []*string{&s.Outcome, &s.Release, &s.Why, &s.Severity, &s.Advisory, &s.Alternative}
}

func (s *Stop) encoded() string {
	var texts []string
	for _, field := range s.fields() {
		texts = append(texts, *field)
	}
	return encode(texts)
}

// ended reports whether c is unlikely to be recorded again.
func (c Call) ended() bool { return c.Blocked || c.Duration > 0 }

// target is the name that a query finds c by.
func (c Call) target() string { return canonical(cmp.Or(c.Host, c.Address)) }

func canonical(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

func (c Call) row() row {
	return row{rowID{c.Project, calls, keyOf(c.Time, c.ID)}, encode(
		[]string{c.Command, c.Process, c.Package, c.Protocol, c.Host, c.Address, c.Rule},
		int64(c.Port), bit(c.Blocked), c.BytesSent, c.BytesReceived, int64(c.Duration), int64(c.Count)) +
		// Secret comes last, so that an older row without it decodes as empty.
		encode([]string{c.Secret})}
}

func (r row) call() Call {
	d := decoder(r.value)
	return Call{
		ID: r.key.id(), Time: r.key.time(), Project: r.project,
		Command: d.text(), Process: d.text(), Package: d.text(),
		Protocol: d.text(), Host: d.text(), Address: d.text(), Rule: d.text(),
		Port: uint16(d.number()), Blocked: d.number() != 0,
		BytesSent: d.number(), BytesReceived: d.number(),
		Duration: time.Duration(d.number()), Count: int(d.number()), Secret: d.text(),
	}
}

func (c Command) row() row {
	value := encode([]string{c.Line, c.Mode}, bit(c.Install), bit(c.Finished), int64(c.Status), int64(c.Duration))
	// Stops come last, so that an older row decodes as having none, and an older fend ignores them.
	if len(c.Stops) > 0 {
		parts := []string{value, encode(nil, int64(c.MoreStops), int64(len(c.Stops)))}
		for _, stop := range c.Stops {
			parts = append(parts, stop.encoded())
		}
		value = strings.Join(parts, "")
	}
	return row{rowID{c.Project, commands, keyOf(c.Time, c.ID)}, value}
}

func (r row) command() Command {
	d := decoder(r.value)
	c := Command{
		ID: r.key.id(), Time: r.key.time(), Project: r.project,
		Line: d.text(), Mode: d.text(),
		Install: d.number() != 0, Finished: d.number() != 0,
		Status: int(d.number()), Duration: time.Duration(d.number()), MoreStops: int(d.number()),
	}
	for n := d.number(); n > 0 && d != ""; n-- {
		var stop Stop
		for _, field := range stop.fields() {
			*field = d.text()
		}
		c.Stops = append(c.Stops, stop)
	}
	return c
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func encode(texts []string, numbers ...int64) string {
	b := make([]byte, 0, 256)
	for _, s := range texts {
		b = append(binary.AppendVarint(b, int64(len(s))), s...)
	}
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return string(b)
}

// A decoder yields zero values past the end of its input.
type decoder string

func (d *decoder) number() int64 {
	n, size := binary.Varint([]byte((*d)[:min(len(*d), binary.MaxVarintLen64)]))
	*d = (*d)[max(size, 0):]
	return n
}

func (d *decoder) text() string {
	n := d.number()
	n = max(0, min(n, int64(len(*d))))
	s := (*d)[:n]
	*d = (*d)[n:]
	return string(s)
}

// withChecksum returns the value with a checksum after it: bbolt has none for data.
func (r row) withChecksum() []byte {
	b := append(make([]byte, 0, len(r.value)+crc32.Size), r.value...)
	return binary.BigEndian.AppendUint32(b, checksum(r.key[:], b))
}

// decodeStored verifies a stored row's checksum, and copies the row out of bbolt's memory.
func decodeStored(project string, t table, k, stored []byte) (row, error) {
	const longest = 16 << 10
	end := len(stored) - crc32.Size
	if len(k) != len(key{}) || end < 0 || end > longest || checksum(k, stored[:end]) != binary.BigEndian.Uint32(stored[end:]) {
		return row{}, fmt.Errorf("%w: a row fails its checksum", errDamaged)
	}
	return row{rowID{project, t, key(k)}, string(stored[:end])}, nil
}

func checksum(k, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(k), crc32.IEEETable, value)
}

// size estimates the room that r takes in the file, with its index entries and
// the unfilled part of their pages.
func (r row) size() int64 {
	const header, indexEntry = 16, 64
	size := int64(header+len(r.key)+len(r.value)+crc32.Size) * 6 / 5
	if r.table == calls {
		size += indexEntry * (1 + bit(r.call().Blocked))
	}
	return size
}
