package calllog

import (
	"fmt"
	"hash/fnv"
	"slices"

	bolt "go.etcd.io/bbolt"
)

var indexBucket = []byte("index")

// A shelf is one project's bucket. It holds a bucket for each table, and an
// index of the calls whose keys are a term followed by the call's key. Its
// sequence number is the size of all its rows.
type shelf struct {
	*bolt.Bucket
	project string
}

// shelfName has a prefix, since bbolt refuses an empty name.
func shelfName(project string) []byte { return []byte("p" + project) }

// shelves returns the shelf of project if it has one, or for "" every shelf.
func shelves(projects *bolt.Bucket, project string) ([]shelf, error) {
	if project != "" {
		if b := projects.Bucket(shelfName(project)); b != nil {
			return []shelf{{b, project}}, nil
		}
		return nil, nil
	}
	var all []shelf
	err := projects.ForEach(func(name, _ []byte) error {
		b := projects.Bucket(name)
		if b == nil || len(name) > 1+maxProject {
			return fmt.Errorf("%w: a project has no rows", errDamaged)
		}
		all = append(all, shelf{b, string(name[1:])})
		return nil
	})
	return all, err
}

func makeShelf(projects *bolt.Bucket, project string) (shelf, error) {
	if b := projects.Bucket(shelfName(project)); b != nil {
		return shelf{b, project}, nil
	}
	b, err := projects.CreateBucket(shelfName(project))
	if err != nil {
		return shelf{}, err
	}
	for _, name := range [][]byte{[]byte(calls), []byte(commands), indexBucket} {
		if _, err := b.CreateBucket(name); err != nil {
			return shelf{}, err
		}
	}
	return shelf{b, project}, nil
}

func (s shelf) rows(t table) *bolt.Bucket {
	b := s.Bucket.Bucket([]byte(t))
	b.FillPercent = 0.9 // rows arrive in order, and grow a little when they end
	return b
}

func (s shelf) index() *bolt.Bucket {
	b := s.Bucket.Bucket(indexBucket)
	b.FillPercent = 0.7
	return b
}

func (s shelf) size() int64 { return int64(s.Sequence()) }

// A term is what the index finds calls by. Two hosts may share one, so a reader
// still checks each row.
type term [8]byte

var blockedTerm term

func hostTerm(host string) term {
	h := fnv.New64a()
	h.Write([]byte(host))
	return term(h.Sum(nil))
}

func (r row) indexKeys() [][]byte {
	if r.table != calls {
		return nil
	}
	c := r.call()
	host := hostTerm(c.target())
	keys := [][]byte{slices.Concat(host[:], r.key[:])}
	if c.Blocked {
		keys = append(keys, slices.Concat(blockedTerm[:], r.key[:]))
	}
	return keys
}

// put adds r, or replaces the row in its place.
func (s shelf) put(r row) error {
	if stored := s.rows(r.table).Get(r.key[:]); stored != nil {
		old, err := unseal(s.project, r.table, r.key[:], stored)
		if err != nil {
			return err
		}
		if err := s.remove(old); err != nil {
			return err
		}
	}
	for _, k := range r.indexKeys() {
		if err := s.index().Put(k, nil); err != nil {
			return err
		}
	}
	if err := s.rows(r.table).Put(r.key[:], r.sealed()); err != nil {
		return err
	}
	return s.SetSequence(uint64(s.size() + r.size()))
}

func (s shelf) remove(r row) error {
	for _, k := range r.indexKeys() {
		if err := s.index().Delete(k); err != nil {
			return err
		}
	}
	if err := s.rows(r.table).Delete(r.key[:]); err != nil {
		return err
	}
	return s.SetSequence(uint64(max(0, s.size()-r.size())))
}

func putAll(projects *bolt.Bucket, rows []row) error {
	for _, r := range rows {
		s, err := makeShelf(projects, r.project)
		if err != nil {
			return err
		}
		if err := s.put(r); err != nil {
			return err
		}
	}
	return nil
}
