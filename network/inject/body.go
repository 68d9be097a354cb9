package inject

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

const chunkSize = 32 << 10

// A stepReader yields what step appends to the buffer that it is given, until step fails.
type stepReader struct {
	step func(out []byte) ([]byte, error)

	buf, unread []byte
	err         error
}

func (r *stepReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		r.buf, r.err = r.step(r.buf[:0])
		r.unread = r.buf
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) > 0 {
		return n, nil
	}
	return n, r.err
}

// maskStream masks src. If src breaks off, the tail that was held back is dropped.
func maskStream(src io.Reader, k masker) io.Reader {
	chunk := make([]byte, chunkSize)
	return &stepReader{step: func(out []byte) ([]byte, error) {
		n, err := src.Read(chunk)
		return k.mask(out, chunk[:n], errors.Is(err, io.EOF)), err
	}}
}

// maskMessages masks gRPC's messages one by one, so that none waits for the next.
func maskMessages(src io.Reader, k masker) io.Reader {
	k.keepLength = true
	chunk := make([]byte, chunkSize)
	var left int64
	return &stepReader{step: func(out []byte) ([]byte, error) {
		if left == 0 {
			head := chunk[:5]
			if _, err := io.ReadFull(src, head); err != nil {
				return out, err
			}
			// The top bit marks gRPC-Web's trailers. The lowest marks compression.
			if head[0]&0x7f != 0 {
				return out, ErrUnreadable
			}
			left = int64(binary.BigEndian.Uint32(head[1:]))
			return append(out, head...), nil
		}
		n, err := src.Read(chunk[:min(left, chunkSize)])
		left -= int64(n)
		if left > 0 {
			err = unexpected(err)
		}
		return k.mask(out, chunk[:n], left == 0), err
	}}
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func isGRPC(h http.Header) bool {
	kind := strings.ToLower(h.Get("Content-Type"))
	return strings.HasPrefix(kind, "application/grpc") && !strings.HasPrefix(kind, "application/grpc-web-text")
}

// narrowEncodings makes a request accept only the encodings that fend can decode, since a
// response must be decoded to be masked.
func narrowEncodings(h http.Header) {
	h.Del("Sec-Websocket-Extensions")
	if h["Grpc-Accept-Encoding"] != nil {
		h.Set("Grpc-Accept-Encoding", "identity")
	}
	asked := tokens(h, "Accept-Encoding")
	kept := slices.DeleteFunc(slices.Clone(asked), func(item string) bool {
		name, _, _ := strings.Cut(item, ";")
		return !slices.Contains([]string{"gzip", "deflate", "identity"}, strings.TrimSpace(name))
	})
	switch len(kept) {
	case len(asked):
	case 0:
		h.Set("Accept-Encoding", "identity")
	default:
		h.Set("Accept-Encoding", strings.Join(kept, ", "))
	}
}

// tokens returns the items of a comma-separated header, in lower case.
func tokens(h http.Header, name string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(h[name], ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, strings.ToLower(item))
		}
	}
	return items
}

// decoded returns the decompressed body, and removes Content-Encoding from res.
func decoded(res *http.Response, body io.Reader) (io.Reader, error) {
	codings := slices.DeleteFunc(tokens(res.Header, "Content-Encoding"), func(c string) bool { return c == "identity" })
	if len(codings) == 0 {
		return body, nil
	}
	if len(codings) > 1 || res.StatusCode == http.StatusPartialContent {
		return nil, ErrUnreadable
	}
	res.Header.Del("Content-Encoding")
	switch codings[0] {
	case "gzip", "x-gzip":
		return &lazyDecoder{src: body, open: func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }}, nil
	case "deflate":
		return &lazyDecoder{src: body, open: func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }}, nil
	}
	return nil, ErrUnreadable
}

// A lazyDecoder opens its decompressor on the first Read. Opening reads from the body, which
// would delay the response's headers until the body begins.
type lazyDecoder struct {
	src     io.Reader
	open    func(io.Reader) (io.Reader, error)
	decoder io.Reader
}

func (d *lazyDecoder) Read(p []byte) (int, error) {
	if d.decoder == nil {
		src := bufio.NewReader(d.src)
		if _, err := src.Peek(1); err != nil {
			return 0, err
		}
		decoder, err := d.open(src)
		if err != nil {
			return 0, ErrUnreadable
		}
		d.decoder = decoder
	}
	return d.decoder.Read(p)
}
