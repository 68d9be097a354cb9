package history

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
)

const (
	// packFile has all small contents end to end, since making a file takes longer than filling it.
	packFile  = "pack"
	maxPacked = 128 << 10
	// maxSummed is the size of the largest file that is read only to compare it.
	maxSummed = 16 << 20
)

// A Location is a place in one of a record's files.
type Location struct {
	File   string `json:"file"`
	Offset int64  `json:"offset,omitempty"`
	// Attributes are those of the file that the contents were saved from.
	Attributes attributes `json:"attributes,omitempty"`
}

// A contentWriter adds one version's contents to a record.
type contentWriter struct {
	at   Location
	file *os.File
	// ownFile says that the file is not the pack.
	ownFile bool
	written int64
}

func (r *record) newContents(size int64) (_ *contentWriter, err error) {
	if size > maxPacked {
		w := &contentWriter{at: Location{File: rand.Text()}, ownFile: true}
		w.file, err = os.OpenFile(filepath.Join(r.dir, w.at.File), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return w, err
	}
	if r.pack == nil {
		if r.pack, err = os.OpenFile(filepath.Join(r.dir, packFile), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return nil, err
		}
		if r.packSize, err = r.pack.Seek(0, io.SeekEnd); err != nil {
			return nil, err
		}
	}
	w := &contentWriter{at: Location{File: packFile, Offset: r.packSize}, file: r.pack}
	r.packSize += size
	return w, nil
}

func (w *contentWriter) Write(p []byte) (int, error) {
	n, err := w.file.WriteAt(p, w.at.Offset+w.written)
	w.written += int64(n)
	return n, err
}

// finish returns where the contents are, unless err says that they are not whole.
func (w *contentWriter) finish(err error) (*Location, error) {
	if w.ownFile {
		if err = errors.Join(err, w.file.Close()); err != nil {
			_ = os.Remove(w.file.Name())
		}
	}
	if err != nil {
		return nil, err
	}
	return &w.at, nil
}

// storeContents stores size bytes of source. It fails if there are fewer.
func (r *record) storeContents(source io.Reader, size int64) (*Location, error) {
	if file, ok := source.(*os.File); ok && size > maxPacked {
		if name := rand.Text(); clone(file, filepath.Join(r.dir, name)) {
			return &Location{File: name}, nil
		}
	}
	w, err := r.newContents(size)
	if err != nil {
		return nil, err
	}
	if w.ownFile {
		_, err = io.CopyN(w.file, source, size) // the kernel copies from file to file
	} else {
		_, err = io.CopyN(w, source, size)
	}
	return w.finish(err)
}

// discard frees contents that nothing refers to any more, unless they are in the pack.
func (r *record) discard(v Version) (freed int64) {
	if v.Stored == nil || v.Stored.File == packFile || os.Remove(filepath.Join(r.dir, filepath.Base(v.Stored.File))) != nil {
		return 0
	}
	return v.Size
}

var errNotSaved = errors.New("its contents were not saved")

type section struct {
	io.Reader
	io.Closer
}

func openStored(dir string, v Version) (io.ReadCloser, error) {
	if v.Stored == nil {
		return nil, errNotSaved
	}
	file, err := os.Open(filepath.Join(dir, filepath.Base(v.Stored.File)))
	if err != nil {
		return nil, err
	}
	return section{io.NewSectionReader(file, v.Stored.Offset, v.Size), file}, nil
}

// ErrTooLarge is for contents past the limit that the caller gave.
var ErrTooLarge = errors.New("it is too large")

func readAll(contents io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	data, err := io.ReadAll(io.LimitReader(contents, maxSummed+1))
	if len(data) > maxSummed {
		return nil, ErrTooLarge
	}
	return data, err
}

// sumOf returns nothing for contents that cannot be read.
func sumOf(contents io.ReadCloser, err error) string {
	if err != nil {
		return ""
	}
	defer contents.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, contents); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// sum returns the SHA-256 of a version, or "" if it is not known.
func (r *record) sum(v Version) string {
	if v.Sum != "" {
		return v.Sum
	}
	return sumOf(openStored(r.dir, v))
}

// matchesVersion reports whether the file at s, whose state is now, equals version v. Its
// modification time may differ.
func (r *record) matchesVersion(s dirEntry, now, v Version) bool {
	if !now.sameMode(v.Stamp) || now.Size != v.Size {
		return false
	}
	return now.Modified == v.Modified || r.sameContents(s, now, v)
}

func (r *record) sameContents(s dirEntry, now, v Version) bool {
	if !v.hasContents() {
		return true
	}
	sum := r.sum(v)
	return sum != "" && sum == sumOf(s.contents(now.Stamp))
}
