package history

import (
	"errors"
	"os"
	"slices"
	"strings"
)

// heldRecords returns the records that have held changes, oldest first.
func (s *Store) heldRecords() (records []*record, err error) {
	err = s.each(hasHeld, func(r *record) bool {
		records = append(records, r)
		return true
	})
	slices.Reverse(records)
	return records, err
}

// ApplyAll applies every command's held changes to the paths for which wanted is true.
func (s *Store) ApplyAll(wanted func(Name) bool) (applied []Entry, err error) {
	s.Lock()
	defer s.Unlock()
	records, err := s.heldRecords()
	for _, r := range records {
		entries := slices.DeleteFunc(r.sorted(), func(e *Entry) bool { return e.State != Held || !wanted(e.Path) })
		result, failure := s.apply(r, r.stepsToApply(entries))
		applied, err = append(applied, result.Done...), errors.Join(err, failure)
		s.release(r)
	}
	return applied, err
}

// HandOver moves the held changes below folder to another store, when that folder has become
// a project of its own.
func (s *Store) HandOver(folder Name, open func() (*Store, error)) (sets []*Set, err error) {
	s.Lock()
	defer s.Unlock()
	records, err := s.heldRecords()
	for _, r := range records {
		entries := slices.DeleteFunc(r.sorted(), func(e *Entry) bool { return e.State != Held || e.Path == folder || !e.Path.Within(folder) })
		if len(entries) == 0 {
			continue
		}
		to, failure := open()
		if failure != nil {
			return sets, failure
		}
		set, failure := to.adopt(r, entries, folder)
		if err = errors.Join(err, failure, r.commit()); set != nil {
			sets = append(sets, set)
		}
		s.release(r)
	}
	return sets, err
}

func (s *Store) adopt(r *record, entries []*Entry, folder Name) (*Set, error) {
	s.Lock()
	defer s.Unlock()
	target, err := s.create(Header{Time: r.Time, Command: r.Command, Ended: true, Summed: true})
	if err != nil {
		return nil, err
	}
	defer target.close()
	for _, e := range entries {
		moved := *e
		moved.N, moved.Path = 0, Name(strings.TrimPrefix(string(e.Path), string(folder)+"/"))
		err = errors.Join(err, target.copyFrom(r, &moved.Before), target.copyFrom(r, &moved.After))
		target.put(&moved)
		e.State = ""
		r.put(e)
	}
	return s.snapshot(target), errors.Join(err, target.sync())
}

// Remove deletes the store, which nobody may open again.
func (s *Store) Remove() error {
	s.Lock()
	defer s.Unlock()
	s.keeper.mu.Lock()
	defer s.keeper.mu.Unlock()
	delete(s.keeper.stores, s.Dir)
	return os.RemoveAll(s.Dir)
}

func (r *record) copyFrom(source *record, v *Version) error {
	if v.Stored == nil {
		return nil
	}
	contents, err := openStored(source.dir, *v)
	if v.Stored = nil; err != nil {
		return err
	}
	defer contents.Close()
	v.Stored, err = r.storeContents(contents, v.Size)
	return err
}
