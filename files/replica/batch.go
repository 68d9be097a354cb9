package replica

import (
	"bytes"

	"github.com/fend-dev/fend/api/guest/control"
)

// A Batch gathers items into messages that the control stream takes.
type Batch[T any] struct {
	Send  func([]T) error
	items []T
	size  int
}

// Add takes an item with about size bytes of names and data, at most [ChunkSize] and a path.
func (b *Batch[T]) Add(item T, size int) error {
	const otherFields = 64
	b.items, b.size = append(b.items, item), b.size+size+otherFields
	if b.size < 2*ChunkSize {
		return nil
	}
	return b.Flush()
}

// Flush sends what is left.
func (b *Batch[T]) Flush() error {
	items := b.items
	if b.items, b.size = nil, 0; len(items) == 0 {
		return nil
	}
	return b.Send(items)
}

// Keep returns a copy of c that stays valid after the reader has reused its buffer.
func Keep(c *control.Content) *control.Content {
	if c == nil {
		return nil
	}
	return &control.Content{
		Mode: c.GetMode(), Modified: c.GetModified(), Stamp: c.GetStamp(), Data: bytes.Clone(c.GetData()),
		More: c.GetMore(), Sum: c.GetSum(), Same: c.GetSame(),
	}
}
