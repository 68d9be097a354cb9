package calllog

import (
	"bytes"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A scan walks the rows of one table in the file, a page at a time. It holds no
// transaction between pages, so a reader may take as long as it likes.
type scan struct {
	project string // "" for all
	table   table
	term    []byte // of the index to walk, or nil for every row
	step    int    // forward or backward
	after   key    // the walk goes on past this key
}

const (
	forward  = 1
	backward = -1
)

// lastKey follows the key of every row.
var lastKey = key{0xff}

// before reports whether the scan meets a before b.
func (s *scan) before(a, b key) bool { return a.compare(b)*s.step < 0 }

// page returns the next n rows, or all that are left, merging the projects.
func (s *scan) page(projects *bolt.Bucket, n int) ([]row, error) {
	all, err := projectBuckets(projects, s.project)
	if err != nil {
		return nil, err
	}
	var queue []*cursor // by their next rows
	enqueue := func(c *cursor, k, stored []byte) error {
		if found, err := c.load(k, stored); err != nil || !found {
			return err
		}
		i, _ := slices.BinarySearchFunc(queue, c, func(a, b *cursor) int { return byKey(b.next, a.next) * s.step })
		queue = slices.Insert(queue, i, c)
		return nil
	}
	for _, bucket := range all {
		c := s.cursor(bucket)
		k, stored := c.seek()
		if err := enqueue(c, k, stored); err != nil {
			return nil, err
		}
	}
	rows := make([]row, 0, n)
	for len(queue) > 0 && len(rows) < n {
		c := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		if s.before(c.next.key, s.after) {
			return nil, fmt.Errorf("%w: its rows are out of order", errDamaged)
		}
		rows, s.after = append(rows, c.next), c.next.key
		k, stored := c.advance()
		if err := enqueue(c, k, stored); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// A cursor is a scan's position in one project.
type cursor struct {
	scan    *scan
	project string
	rows    *bolt.Bucket
	keys    *bolt.Cursor // on rows, or on the index
	next    row
}

func (s *scan) cursor(bucket projectBucket) *cursor {
	c := &cursor{scan: s, project: bucket.project, rows: bucket.rows(s.table)}
	if s.term != nil {
		c.keys = bucket.index().Cursor()
	} else {
		c.keys = c.rows.Cursor()
	}
	return c
}

func (c *cursor) seek() (k, stored []byte) {
	start := slices.Concat(c.scan.term, c.scan.after[:])
	k, stored = c.keys.Seek(start)
	switch {
	case c.scan.step == backward && k == nil:
		return c.keys.Last()
	case c.scan.step == backward, bytes.Equal(k, start):
		return c.advance()
	}
	return k, stored
}

func (c *cursor) advance() (k, stored []byte) {
	if c.scan.step == backward {
		return c.keys.Prev()
	}
	return c.keys.Next()
}

// load sets next to the row at the position, and reports whether there is one.
func (c *cursor) load(k, stored []byte) (found bool, err error) {
	if k == nil || !bytes.HasPrefix(k, c.scan.term) {
		return false, nil
	}
	if c.scan.term != nil {
		k = k[len(c.scan.term):]
		stored = c.rows.Get(k)
	}
	c.next, err = decodeStored(c.project, c.scan.table, k, stored)
	return true, err
}
