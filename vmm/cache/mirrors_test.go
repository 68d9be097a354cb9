package cache

import (
	"context"
	"io"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type byHost map[string]*fakeMirror

func (h byHost) RoundTrip(req *http.Request) (*http.Response, error) {
	return h[req.URL.Host].RoundTrip(req)
}

// trickle gives a byte a second.
type trickle struct{ ctx context.Context }

func (r trickle) Read(p []byte) (int, error) {
	if err := sleep(r.ctx, time.Second); err != nil {
		return 0, err
	}
	return copy(p, "x"), nil
}

func TestAnotherMirrorServesWhatOneDoesNot(t *testing.T) {
	for name, tc := range map[string]struct {
		fault fault
		asked int
	}{
		"no route":    {noRoute, attempts},
		"busy":        {answer(503, nil), attempts},
		"missing":     {answer(404, nil), 1},
		"wrong bytes": {answer(200, make([]byte, len(payload))), 1},
		"silent":      {silence, 1},
		"stalled":     {stallAfter(100), 1},
		"trickling":   {cutAfter(0, func(req *http.Request) io.Reader { return trickle{req.Context()} }), 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			bad := &fakeMirror{faults: slices.Repeat([]fault{tc.fault}, 100)}
			client := &http.Client{Transport: byHost{"bad.example.test": bad, "good.example.test": {}}}
			mirrors, err := NewMirrors([]string{"https://bad.example.test", "https://good.example.test"}, "the_setting", client)
			check(t, err)
			c, began := open(t, t.TempDir()), time.Now()
			for _, layer := range []string{"first", "second"} {
				ensure(t, c, Recipe{Name: layer, Build: func(ctx context.Context, d *Draft) error {
					return mirrors.Try(ctx, func(m *Mirror) error {
						f, err := d.Download(ctx, m, remote, nil)
						if err == nil {
							err = f.Close()
						}
						return err
					})
				}})
			}
			if took := time.Since(began); len(bad.ranges) != tc.asked || took > stallTimeout+time.Second {
				t.Errorf("%s: the bad mirror was asked %d times in %v, want %d", name, len(bad.ranges), took, tc.asked)
			}
		})
	}
}
