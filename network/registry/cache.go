package registry

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/network/inject"
)

const (
	// DefaultCacheSize suits a developer's machine.
	DefaultCacheSize = 4 << 30
	// One tarball may take at most 1/maxEntryDivisor of the cache.
	maxEntryDivisor = 8

	// A cache file's name is derived from the token, which may be a weak password. Many
	// PBKDF2 rounds keep the name from making the token quick to guess.
	fingerprintRounds = 100_000
	maxFingerprints   = 64
)

// A Cache keeps tarballs in a folder that several processes may share. Each file
// is a digest and then the tarball, and its name stands for the URL and the token
// that fetched it. A Cache is safe for concurrent use, and needs no closing.
type Cache struct {
	dir     string
	maxSize int64
	log     *slog.Logger

	// filling counts the bytes of this process's unfinished files.
	filling atomic.Int64

	trimming sync.Mutex
	// room is how many bytes may be added before the next trim.
	room int64

	hashing      sync.Mutex
	fingerprints map[[sha256.Size]byte][]byte
}

// OpenCache returns the cache in dir, which it creates if need be. It keeps at most maxSize
// bytes, and no tarball larger than an eighth of that. Later errors with the folder are only
// logged: the guest still gets its tarball.
func OpenCache(dir string, maxSize int64, log *slog.Logger) (*Cache, error) {
	c := &Cache{dir: dir, maxSize: maxSize, log: log}
	if err := c.prepare(); err != nil {
		return nil, err
	}
	return c, nil
}

// A cacheValidator holds the ways to know that a cached tarball is still the registry's: the
// digest that the client expects, or a registry that never replaces a version.
type cacheValidator struct {
	integrity string
	immutable bool
}

// fetch returns the tarball at a canonical URL, from the cache if want validates the entry,
// and otherwise from the registry. It builds a fresh request, because the cache is shared: a
// guest's headers must not influence what other projects get.
func (c *Cache) fetch(ctx context.Context, next http.RoundTripper, url string, want cacheValidator, token inject.Value) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	r.Header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}, "User-Agent": {"fend"}}
	key, err := c.key(url, token)
	if err != nil {
		return nil, err
	}
	if file, size := c.open(key, want); file != nil {
		return &http.Response{
			StatusCode:    http.StatusOK,
			Header:        http.Header{"Content-Type": {"application/octet-stream"}, "Content-Length": {strconv.FormatInt(size, 10)}},
			ContentLength: size,
			Body:          file,
			Request:       r,
		}, nil
	}
	res, err := next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	// Cache only a response with explicit framing. One that ends when its connection closes
	// could be truncated without any sign.
	delimited := res.ContentLength >= 0 || res.ProtoMajor >= 2 || slices.Contains(res.TransferEncoding, "chunked")
	if isArchive(res) && delimited && res.ContentLength <= c.maxEntry() {
		c.fill(key, res)
	}
	return res, nil
}

func (c *Cache) maxEntry() int64 { return c.maxSize/maxEntryDivisor - sha256.Size }

func (c *Cache) key(url string, token inject.Value) (string, error) {
	fingerprint, err := c.fingerprint(token)
	sum := sha256.Sum256(append([]byte(url+"\x00"), fingerprint...))
	return hex.EncodeToString(sum[:]), err
}

func (c *Cache) fingerprint(token inject.Value) ([]byte, error) {
	if token.IsZero() {
		return nil, nil
	}
	id := sha256.Sum256([]byte(token.Reveal()))
	c.hashing.Lock()
	defer c.hashing.Unlock()
	if known := c.fingerprints[id]; known != nil {
		return known, nil
	}
	fingerprint, err := pbkdf2.Key(sha256.New, token.Reveal(), []byte("fend tarball cache"), fingerprintRounds, sha256.Size)
	if c.fingerprints == nil || len(c.fingerprints) >= maxFingerprints {
		c.fingerprints = map[[sha256.Size]byte][]byte{}
	}
	c.fingerprints[id] = fingerprint
	return fingerprint, err
}

// newDigest covers the key too, so that a file under the wrong name counts as damaged.
func newDigest(key string) hash.Hash {
	digest := sha256.New()
	digest.Write([]byte(key))
	return digest
}

// open returns an entry at the start of its tarball, once all of it has been checked, or nil.
func (c *Cache) open(key string, want cacheValidator) (*os.File, int64) {
	if want == (cacheValidator{}) {
		return nil, 0
	}
	path := filepath.Join(c.dir, entriesDir, key)
	file, err := os.Open(path)
	if err != nil {
		return nil, 0
	}
	size, err := verify(file, key, want.integrity)
	if err != nil {
		// The next fill replaces it.
		if !errors.Is(err, errRepublished) {
			c.log.Warn("cached tarball is damaged", "file", path, "error", err)
		}
		file.Close()
		return nil, 0
	}
	now := time.Now()
	_ = os.Chtimes(path, now, now) // at worst it is evicted early
	return file, size
}

var errRepublished = errors.New("the package manager expects another tarball")

func verify(file *os.File, key, integrity string) (size int64, err error) {
	stored, digest := make([]byte, sha256.Size), newDigest(key)
	if _, err := io.ReadFull(file, stored); err != nil {
		return 0, err
	}
	content, matches := archive.Verifier(integrity)
	if size, err = io.Copy(io.MultiWriter(digest, content), file); err != nil {
		return 0, err
	}
	if !bytes.Equal(stored, digest.Sum(nil)) {
		return 0, errors.New("its digest differs")
	}
	if integrity != "" && !matches() {
		return 0, errRepublished
	}
	_, err = file.Seek(sha256.Size, io.SeekStart)
	return size, err
}
