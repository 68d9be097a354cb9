package calllog

import (
	"slices"

	bolt "go.etcd.io/bbolt"
)

// share is the most that one project may hold of maxBytes.
func share(maxBytes int64) int64 { return maxBytes / 4 }

// projectSizeLimit returns the largest size per project at which all projects fit in
// maxBytes together. Only the largest projects then lose rows, and none drops below an equal
// part.
func projectSizeLimit(sizes []int64, maxBytes int64) int64 {
	left := maxBytes
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		part := left / int64(len(sizes)-i)
		if size > part {
			return min(part, share(maxBytes))
		}
		left -= size
	}
	return share(maxBytes)
}

// trim removes the rows before their project's expiry, and the oldest rows of the projects that
// are too large. It stops after batchRows of them, and reports whether it did.
func trim(projects *bolt.Bucket, expiry func(project string) key, maxBytes int64, gone func(rowID)) (more bool, err error) {
	all, err := projectBuckets(projects, "")
	if err != nil {
		return false, err
	}
	sizes := make([]int64, len(all))
	for i, s := range all {
		sizes[i] = s.size()
	}
	limit := projectSizeLimit(sizes, maxBytes)
	removed := 0
	for _, s := range all {
		for ; ; removed++ {
			oldest, found, err := s.oldest()
			if err != nil {
				return false, err
			}
			if !found {
				if err := projects.DeleteBucket(projectBucketName(s.project)); err != nil {
					return false, err
				}
				break
			}
			if s.size() <= limit && oldest.key.compare(expiry(s.project)) >= 0 {
				break
			}
			if removed == batchRows {
				return true, nil
			}
			if err := s.remove(oldest); err != nil {
				return false, err
			}
			gone(oldest.rowID)
		}
	}
	return false, nil
}

func (s projectBucket) oldest() (oldest row, found bool, err error) {
	for _, t := range []table{calls, commands} {
		k, stored := s.rows(t).Cursor().First()
		if k == nil {
			continue
		}
		r, err := decodeStored(s.project, t, k, stored)
		if err != nil {
			return row{}, false, err
		}
		if !found || byKey(r, oldest) < 0 {
			oldest, found = r, true
		}
	}
	return oldest, found, nil
}
