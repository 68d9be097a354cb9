package calllog

import (
	"fmt"
	"hash/fnv"
	"slices"

	bolt "go.etcd.io/bbolt"
)

var indexBucket = []byte("index")

// A projectBucket is one project's bucket. It holds a bucket for each table, and an index of
// the calls, whose keys are an indexTerm followed by the call's key. The bucket's sequence
// number stores the total size of its rows.
type projectBucket struct {
	*bolt.Bucket
	project string
}

// projectBucketName has a prefix, since bbolt refuses an empty name.
func projectBucketName(project string) []byte { return []byte("p" + project) }

// projectBuckets returns the bucket of project if it has one, or for "" every project's.
func projectBuckets(projects *bolt.Bucket, project string) ([]projectBucket, error) {
	if project != "" {
		if b := projects.Bucket(projectBucketName(project)); b != nil {
			return []projectBucket{{b, project}}, nil
		}
		return nil, nil
	}
	var all []projectBucket
	err := projects.ForEach(func(name, _ []byte) error {
		b := projects.Bucket(name)
		if b == nil || len(name) > 1+maxProject {
			return fmt.Errorf("%w: a project has no rows", errDamaged)
		}
		all = append(all, projectBucket{b, string(name[1:])})
		return nil
	})
	return all, err
}

func ensureProjectBucket(projects *bolt.Bucket, project string) (projectBucket, error) {
	if b := projects.Bucket(projectBucketName(project)); b != nil {
		return projectBucket{b, project}, nil
	}
	b, err := projects.CreateBucket(projectBucketName(project))
	if err != nil {
		return projectBucket{}, err
	}
	for _, name := range [][]byte{[]byte(calls), []byte(commands), indexBucket} {
		if _, err := b.CreateBucket(name); err != nil {
			return projectBucket{}, err
		}
	}
	return projectBucket{b, project}, nil
}

func (s projectBucket) rows(t table) *bolt.Bucket {
	b := s.Bucket.Bucket([]byte(t))
	b.FillPercent = 0.9 // rows arrive in order, and grow a little when they end
	return b
}

func (s projectBucket) index() *bolt.Bucket {
	b := s.Bucket.Bucket(indexBucket)
	b.FillPercent = 0.7
	return b
}

func (s projectBucket) size() int64 { return int64(s.Sequence()) }

// An indexTerm is what the index finds calls by: the hash of a host, or zero for blocked
// calls. Two hosts may share one, so a reader still checks each row.
type indexTerm [8]byte

var blockedTerm indexTerm

func hostTerm(host string) indexTerm {
	h := fnv.New64a()
	h.Write([]byte(host))
	return indexTerm(h.Sum(nil))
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
func (s projectBucket) put(r row) error {
	if stored := s.rows(r.table).Get(r.key[:]); stored != nil {
		old, err := decodeStored(s.project, r.table, r.key[:], stored)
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
	if err := s.rows(r.table).Put(r.key[:], r.withChecksum()); err != nil {
		return err
	}
	return s.SetSequence(uint64(s.size() + r.size()))
}

func (s projectBucket) remove(r row) error {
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
		s, err := ensureProjectBucket(projects, r.project)
		if err != nil {
			return err
		}
		if err := s.put(r); err != nil {
			return err
		}
	}
	return nil
}
