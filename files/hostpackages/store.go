package hostpackages

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/gofrs/flock"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/optional"
	"github.com/fend-dev/fend/internal/jsonstore"
)

var recordFile = jsonstore.File{Name: "releases.json"}

// A record is what the last install has left.
type record struct {
	jsonstore.Header
	// Releases is by name@version, and Placed by path.
	Releases map[string]entry
	Placed   map[string]placed
}

type entry struct {
	*optional.Release
	Registry string
	// Digests is nil until the tarball has been downloaded.
	Digests archive.Digests `json:",omitempty"`
}

type placed struct {
	Value   string
	Audited []lockfile.Package
}

func (r record) values() map[string]string {
	values := map[string]string{}
	for at, p := range r.Placed {
		values[at] = p.Value
	}
	return values
}

// readRecord returns an empty record if the file is damaged. The tarballs are then downloaded again.
func readRecord(dir string) (r record) {
	if recordFile.Read(dir, &r) != nil {
		return record{}
	}
	return r
}

// A store keeps the verified tarballs that one project uses. With it, a repeated `npm ci`
// needs no network, and a deleted package can be placed again at any time.
type store struct {
	dir     string
	lock    *flock.Flock
	earlier record
}

// openStore waits until no other command has the store.
func openStore(dir string) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Lock a file of its own, because writing the record locks the folder.
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return &store{dir: dir, lock: lock, earlier: readRecord(dir)}, nil
}

func (s *store) close() { s.lock.Close() }

// find returns the earlier entry for pin. It returns none if the registry differs, or if the
// stored tarball does not match the lockfile.
func (s *store) find(registry string, pin optional.Pin) entry {
	e := s.earlier.Releases[pin.Name+"@"+pin.Version]
	if e.Registry != registry || e.Digests != nil && pin.Integrity != "" && !e.Digests.Match(pin.Integrity) {
		return entry{}
	}
	return e
}

func (s *store) path(release *optional.Release) string {
	return filepath.Join(s.dir, fmt.Sprintf("%x.tgz", sha256.Sum256([]byte(release.Tarball+" "+release.Integrity))))
}

func (s *store) size(release *optional.Release) (size int64, found bool) {
	info, err := os.Stat(s.path(release))
	if err != nil {
		return 0, false
	}
	return info.Size(), true
}

// add keeps what fill writes, unless that fails. It does not sync: gzip's checksum shows what a crash has cut short.
func (s *store) add(release *optional.Release, fill func(io.Writer) error) error {
	file, err := os.CreateTemp(s.dir, "part")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // it is gone if all went well
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(release))
}

// save replaces the record, and deletes the tarballs that it does not have.
func (s *store) save(next record) error {
	next.Header = recordFile.Header()
	if len(next.Releases)+len(s.earlier.Releases) == 0 || reflect.DeepEqual(next, s.earlier) {
		return nil
	}
	if err := recordFile.Write(s.dir, next); err != nil {
		return err
	}
	kept := []string{s.lock.Path(), filepath.Join(s.dir, recordFile.Name)}
	for _, e := range next.Releases {
		if e.Release != nil {
			kept = append(kept, s.path(e.Release))
		}
	}
	files, err := os.ReadDir(s.dir)
	for _, file := range files {
		if name := filepath.Join(s.dir, file.Name()); !slices.Contains(kept, name) {
			err = errors.Join(err, os.Remove(name))
		}
	}
	return err
}
