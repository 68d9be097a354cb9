package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

var (
	payload = bytes.Repeat([]byte("0123456789abcdef"), 8*minAdvance/16)
	remote  = Remote{Path: "file", SHA256: fmt.Sprintf("%x", sha256.Sum256(payload)), Size: int64(len(payload))}
)

// A fault changes the answer to one request.
type fault func(*http.Request, *http.Response) error

// fakeMirror serves payload in memory, with one fault for each request until they run out.
type fakeMirror struct {
	faults []fault
	ranges []string
}

func (f *fakeMirror) RoundTrip(req *http.Request) (*http.Response, error) {
	f.ranges = append(f.ranges, req.Header.Get("Range"))
	recorder := httptest.NewRecorder()
	http.ServeContent(recorder, req, "", time.Time{}, bytes.NewReader(payload))
	resp := recorder.Result()
	if n := len(f.ranges); n <= len(f.faults) {
		if err := f.faults[n-1](req, resp); err != nil {
			return nil, err
		}
	}
	return resp, nil
}

func cutAfter(n int64, rest func(*http.Request) io.Reader) fault {
	return func(req *http.Request, resp *http.Response) error {
		resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(resp.Body, n), rest(req)))
		return nil
	}
}

func dropAfter(n int64) fault {
	return cutAfter(n, func(*http.Request) io.Reader { return iotest.ErrReader(io.ErrUnexpectedEOF) })
}

func stallAfter(n int64) fault {
	return cutAfter(n, func(req *http.Request) io.Reader { return stalled{req.Context()} })
}

type stalled struct{ ctx context.Context }

func (s stalled) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

func answer(status int, body []byte) fault {
	return func(_ *http.Request, resp *http.Response) error {
		resp.StatusCode, resp.Body = status, io.NopCloser(bytes.NewReader(body))
		return nil
	}
}

func silence(req *http.Request, _ *http.Response) error {
	<-req.Context().Done()
	return req.Context().Err()
}

func noRoute(*http.Request, *http.Response) error {
	return &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ENETUNREACH}
}

func (f *fakeMirror) download(ctx context.Context, t *testing.T, c *Cache) error {
	t.Helper()
	m, err := NewMirror("https://user:canary@mirror.example.test/base", "the_setting", &http.Client{Transport: f})
	check(t, err)
	layer, err := c.Ensure(ctx, Recipe{Name: "a", Build: func(ctx context.Context, d *Draft) error {
		var last Progress
		file, err := d.Download(ctx, m, remote, NewMeter(func(p Progress) { last = p }, facts.Downloading("a file"), remote.Size))
		if err != nil {
			return err
		}
		defer file.Close()
		got, err := io.ReadAll(file)
		if !bytes.Equal(got, payload) || last.Done != remote.Size {
			t.Errorf("got %d bytes and progress %+v, want the payload", len(got), last)
		}
		return err
	}}, nil)
	if err == nil {
		layer.Release()
	}
	return err
}

func TestDownloadRecovers(t *testing.T) {
	for name, tc := range map[string]struct {
		left   []byte
		faults []fault
		ranges []string
	}{
		"dropped":         {nil, []fault{dropAfter(100)}, []string{"", "bytes=100-"}},
		"stalled":         {nil, []fault{stallAfter(100)}, []string{"", "bytes=100-"}},
		"busy":            {nil, []fault{answer(503, nil), silence}, []string{"", "", ""}},
		"range ignored":   {payload[:100], []fault{answer(200, payload)}, []string{"bytes=100-"}},
		"corrupt start":   {[]byte("junk"), nil, []string{"bytes=4-", ""}},
		"corrupt whole":   {make([]byte, len(payload)), nil, []string{fmt.Sprintf("bytes=%d-", len(payload)), ""}},
		"already fetched": {payload, nil, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := open(t, t.TempDir())
			check(t, c.prepare(), os.WriteFile(c.path(downloadsDir, remote.SHA256), tc.left, 0o644))
			f := &fakeMirror{faults: tc.faults}
			if err := f.download(t.Context(), t, c); err != nil || !slices.Equal(f.ranges, tc.ranges) {
				t.Errorf("%s: asked for %q (error %v), want %q", name, f.ranges, err, tc.ranges)
			}
			if count(t, c, downloadsDir) != 0 {
				t.Errorf("%s: the download outlived its build", name)
			}
		})
	}
}

func TestBadLinkFinishesWhileItAdvances(t *testing.T) {
	f := &fakeMirror{faults: slices.Repeat([]fault{dropAfter(minAdvance)}, attempts+2)}
	check(t, f.download(t.Context(), t, open(t, t.TempDir())))
}

func TestDownloadFailsWithARemedy(t *testing.T) {
	for name, tc := range map[string]struct {
		fault          fault
		cause, remedy  string
		requests, kept int
	}{
		"no network": {noRoute, "unreachable", "check your connection", attempts, 0},
		"no answer":  {silence, "no answer", "check your connection", 1, 0},
		"missing":    {answer(404, nil), "404", "the_setting", 1, 0},
		"tampered":   {answer(200, bytes.ToUpper(payload)), "checksum", "the_setting", 1, 0},
		"trickle":    {dropAfter(1), "connection was lost", "try again", attempts, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := open(t, t.TempDir())
			f := &fakeMirror{faults: slices.Repeat([]fault{tc.fault}, 100)}
			err := f.download(t.Context(), t, c)
			wantError(t, err, tc.cause, tc.remedy)
			if strings.Contains(fmt.Sprint(err), "canary") {
				t.Errorf("%s: %q shows the password", name, err)
			}
			if kept := count(t, c, downloadsDir); len(f.ranges) != tc.requests || kept != tc.kept || len(c.List()) != 0 {
				t.Errorf("%s: %d requests, %d files kept, layers %v", name, len(f.ranges), kept, c.List())
			}
		})
	}
}

func TestCancelledDownloadIsResumedByTheNextBuild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, t.TempDir())
		f := &fakeMirror{faults: []fault{stallAfter(100)}}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(stallTimeout/2, cancel)
		if err := f.download(ctx, t, c); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want it cancelled", err)
		}
		if err := f.download(t.Context(), t, c); err != nil || !slices.Equal(f.ranges, []string{"", "bytes=100-"}) {
			t.Errorf("asked for %q (error %v)", f.ranges, err)
		}
	})
}

func TestMirrorRefusesBadInput(t *testing.T) {
	for _, address := range []string{"", "mirror.example.test", "file:///srv", "https://"} {
		_, err := NewMirror(address, "the_setting", nil)
		wantError(t, err, "the_setting is not a web address", "https://")
	}
	m, err := NewMirror("https://mirror.example.test", "the_setting", &http.Client{Transport: &fakeMirror{}})
	check(t, err)
	_, err = m.Get(t.Context(), "file", remote.Size)
	check(t, err)
	_, err = m.Get(t.Context(), "file", remote.Size-1)
	wantError(t, err, "larger than", "the_setting")
	_, err = new(Draft).Download(t.Context(), m, Remote{Path: "file", SHA256: "../../file"}, nil)
	wantError(t, err, "malformed checksum", "the_setting")
}
