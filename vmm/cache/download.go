package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

// maxDownload bounds a file whose size is not known beforehand.
const maxDownload = 1 << 30

// minAdvance is how many new bytes a dropped connection must have brought for it not to
// count as a failed attempt. A download on a flaky link then finishes, while one that only
// trickles gives up.
const minAdvance = 256 << 10

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

var errMismatch = errors.New("it does not match its checksum")

// A Remote is a file on a mirror whose digest is known.
type Remote struct {
	Path string
	// SHA256 is in lower-case hex.
	SHA256 string
	// Size is 0 if it is unknown.
	Size int64
}

// Download returns a remote file, verified and open at its start. It carries on
// from where an interrupted build stopped, and may be called from any goroutine.
func (d *Draft) Download(ctx context.Context, m *Mirror, r Remote, meter *Meter) (*os.File, error) {
	if !hexDigest.MatchString(r.SHA256) {
		return nil, m.WithHint(fmt.Errorf("%s has a malformed checksum", r.Path))
	}
	path := d.cache.path(downloadsDir, r.SHA256)
	f, err := lock(ctx, path, os.O_RDWR|os.O_CREATE, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	d.downloads.Store(path, true)
	p := &partial{remote: r, file: f, digest: sha256.New(), meter: meter}
	if err = p.complete(ctx, m); err == nil {
		// Nobody writes to a complete file, so unlock it for other builds.
		_, err = f.Seek(0, io.SeekStart)
		err = errors.Join(err, unix.Flock(int(f.Fd()), unix.LOCK_UN))
	}
	if err != nil {
		if p.size == 0 {
			_ = os.Remove(path)
		}
		meter.Add(-p.size)
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// A partial is a download in progress.
type partial struct {
	remote   Remote
	file     *os.File
	digest   hash.Hash
	meter    *Meter
	size     int64
	furthest int64
}

func (p *partial) complete(ctx context.Context, m *Mirror) (err error) {
	if p.size, err = io.Copy(io.MultiWriter(p.digest, p.meter), p.file); err != nil || p.whole() {
		return err
	}
	return m.retry(ctx, p.remote.Path, func() error {
		err := m.request(ctx, p.remote.Path, p.size, p.receive)
		if _, again := errors.AsType[transientError](err); again && p.size >= p.furthest+minAdvance {
			p.furthest = p.size
			return errAdvanced
		}
		return err
	})
}

func (p *partial) whole() bool {
	return hex.EncodeToString(p.digest.Sum(nil)) == p.remote.SHA256
}

func (p *partial) receive(body io.Reader, resumed bool) error {
	if !resumed {
		if err := p.restart(); err != nil {
			return err
		}
	}
	limit := p.remote.Size
	if limit == 0 {
		limit = maxDownload
	}
	n, err := io.Copy(io.MultiWriter(p.file, p.digest, p.meter), io.LimitReader(body, limit-p.size))
	p.size += n
	if p.whole() {
		return nil
	}
	if err != nil {
		return err
	}
	if err := p.restart(); err != nil {
		return err
	}
	if resumed {
		return transientError{errMismatch} // The bytes from an earlier attempt may be the wrong ones.
	}
	return errMismatch
}

func (p *partial) restart() error {
	p.meter.Add(-p.size)
	p.size = 0
	p.digest.Reset()
	_, err := p.file.Seek(0, io.SeekStart)
	return errors.Join(err, p.file.Truncate(0))
}
