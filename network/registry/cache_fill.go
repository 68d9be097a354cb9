package registry

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// A cacheWriter copies a tarball into the cache as the guest reads it.
type cacheWriter struct {
	cache *Cache
	key   string
	body  io.ReadCloser
	// length is negative if the registry did not give it.
	length int64

	// file is nil once the entry is published or given up.
	file    *os.File
	digest  hash.Hash
	written int64
}

func (c *Cache) fill(key string, res *http.Response) {
	// The folder may have been deleted since, or taken over by a newer fend.
	err := c.prepare()
	var file *os.File
	if err == nil {
		file, err = os.CreateTemp(filepath.Join(c.dir, partsDir), "")
	}
	if err != nil {
		c.warn(err)
		return
	}
	res.Body = &cacheWriter{cache: c, key: key, body: res.Body, length: res.ContentLength, file: file, digest: newDigest(key)}
}

func (c *Cache) warn(err error) {
	if err != nil {
		c.log.Warn("tarball cache cannot be written", "error", err)
	}
}

// Read publishes the entry before it returns the last bytes, after which the guest may hang up.
func (f *cacheWriter) Read(p []byte) (int, error) {
	n, err := f.body.Read(p)
	if f.file == nil {
		return n, err
	}
	ended := errors.Is(err, io.EOF)
	switch {
	case !f.write(p[:n]) || (err != nil && !ended):
		f.discard()
	case f.written == f.length || (ended && f.length < 0):
		f.cache.warn(f.publish())
	}
	return n, err
}

func (f *cacheWriter) write(p []byte) bool {
	offset := sha256.Size + f.written
	f.written += int64(len(p))
	if f.cache.filling.Add(int64(len(p))) > f.cache.maxSize || f.written > f.cache.maxEntry() {
		return false
	}
	f.digest.Write(p)
	_, err := f.file.WriteAt(p, offset)
	f.cache.warn(err)
	return err == nil
}

// publish does not sync: the digest shows what a crash has left incomplete.
func (f *cacheWriter) publish() error {
	_, err := f.file.WriteAt(f.digest.Sum(nil), 0)
	if err = errors.Join(err, f.file.Close()); err == nil {
		err = os.Rename(f.file.Name(), filepath.Join(f.cache.dir, entriesDir, f.key))
	}
	if err != nil {
		f.discard()
		return err
	}
	f.release()
	return f.cache.added(sha256.Size + f.written)
}

func (f *cacheWriter) discard() {
	f.file.Close()
	_ = os.Remove(f.file.Name()) // on failure, a later trim removes it
	f.release()
}

func (f *cacheWriter) release() {
	f.cache.filling.Add(-f.written)
	f.file = nil
}

func (f *cacheWriter) Close() error {
	if f.file != nil {
		f.discard()
	}
	return f.body.Close()
}
