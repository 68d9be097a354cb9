package age

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/fend-dev/fend/internal/safetext"
)

const (
	// maxDocument is several times the largest public package's metadata.
	maxDocument = 256 << 20
	// maxBuffered bounds all that one command's requests hold at once.
	maxBuffered = 768 << 20
)

// A body is a reply that has been read into memory. Release it, or hand it on.
type body struct {
	// sent is what the registry sent, and text is the same once decompressed.
	sent, text string
	total      *atomic.Int64
	counted    atomic.Int64
}

// askForReadableEncoding limits Accept-Encoding to gzip or none, which the filter can decode.
func askForReadableEncoding(header http.Header) {
	if strings.Contains(strings.ToLower(header.Get("Accept-Encoding")), "gzip") {
		header.Set("Accept-Encoding", "gzip")
	} else {
		header.Del("Accept-Encoding")
	}
}

// read reads the body of res into memory, and closes it.
func (f *Filter) read(res *http.Response) (_ *body, err error) {
	defer res.Body.Close()
	b := &body{total: &f.buffered}
	if b.sent, err = b.readAll(res.Body, res.ContentLength); err == nil {
		b.text, err = b.decode(strings.ToLower(res.Header.Get("Content-Encoding")))
	}
	if err != nil {
		b.release()
		return nil, err
	}
	return b, nil
}

func (b *body) decode(encoding string) (string, error) {
	switch encoding {
	case "", "identity":
		return b.sent, nil
	case "gzip", "x-gzip":
		decompressor, err := gzip.NewReader(strings.NewReader(b.sent))
		if err != nil {
			return "", &unknownAgeError{cause: err}
		}
		return b.readAll(decompressor, -1)
	}
	return "", &unknownAgeError{cause: fmt.Errorf("the registry used the encoding %q, which was not asked for", safetext.Line(encoding, 20))}
}

// readAll reads a body of the given size, which is negative if it is unknown.
func (b *body) readAll(from io.Reader, size int64) (string, error) {
	var text strings.Builder
	text.Grow(int(min(max(size, 0), 32<<20)))
	for chunk := make([]byte, 32<<10); ; {
		n, err := from.Read(chunk)
		b.counted.Add(int64(n))
		if b.total.Add(int64(n)) > maxBuffered {
			return "", &unknownAgeError{errors.New("the command has asked for too much metadata at once"), true}
		}
		if text.Len()+n > maxDocument {
			return "", &unknownAgeError{cause: fmt.Errorf("its metadata is larger than %d MB", maxDocument>>20)}
		}
		text.Grow(n) // this doubles, where Write alone would grow by a quarter
		text.Write(chunk[:n])
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", &unknownAgeError{err, true}
		}
	}
}

func (b *body) release() { b.total.Add(-b.counted.Swap(0)) }

// restore gives res its body back, byte for byte.
func (b *body) restore(res *http.Response) *http.Response {
	res.Body = b.closing(strings.NewReader(b.sent))
	b.sent, b.text = "", ""
	return res
}

// closing returns r so that closing it releases b.
func (b *body) closing(r io.Reader) io.ReadCloser { return releaser{r, b} }

type releaser struct {
	io.Reader
	body *body
}

func (r releaser) Close() error {
	r.body.release()
	return nil
}
