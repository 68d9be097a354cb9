package age

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/ecosystem/packument"
)

const (
	day   = 24 * time.Hour
	short = packument.Abbreviated + "; q=1.0, application/json; q=0.8, */*"
	full  = packument.Full
)

type release struct {
	version string
	age     time.Duration
	// fields are the members of its manifest, as JSON.
	fields string
}

// A fakeRegistry answers like the public one. The last release of a package is its latest.
type fakeRegistry struct {
	packages map[string][]release
	// skew is how far its clock is ahead of the host's.
	skew time.Duration
	// alter, unless nil, may change each answer before it is sent.
	alter func(r *http.Request, header http.Header, document map[string]any) (status int)
	// seen has "short" or "full" for each request, with a "?" if it was conditional.
	seen []string
	sent []byte
}

func (f *fakeRegistry) RoundTrip(r *http.Request) (*http.Response, error) {
	form := "full"
	if strings.Contains(r.Header.Get("Accept"), packument.Abbreviated) {
		form = "short"
	}
	w := httptest.NewRecorder()
	now := time.Now().Add(f.skew).UTC()
	document, modified := f.document(r.URL.Path, form, now)
	w.Header().Set("Date", now.Format(http.TimeFormat))
	w.Header().Set("Last-Modified", modified.Format(http.TimeFormat))
	w.Header().Set("ETag", `"same"`)
	w.Header().Set("Cache-Control", "public, max-age=300")
	status := http.StatusOK
	if r.Header.Get("If-None-Match")+r.Header.Get("If-Modified-Since") != "" {
		form, status = form+"?", http.StatusNotModified
	}
	if r.Header.Get("Accept-Encoding") == "gzip" {
		w.Header().Set("Content-Encoding", "gzip")
	}
	if f.alter != nil {
		if altered := f.alter(r, w.Header(), document); altered != 0 {
			status = altered
		}
	}
	f.seen = append(f.seen, form)
	w.WriteHeader(status)
	if status == http.StatusOK {
		f.sent, _ = json.MarshalIndent(document, "", " ")
		if w.Header().Get("Content-Encoding") == "gzip" {
			f.sent = compress(f.sent)
		}
		_, _ = w.Write(f.sent)
	}
	return w.Result(), nil
}

func (f *fakeRegistry) document(path, form string, now time.Time) (map[string]any, time.Time) {
	name, wanted := strings.TrimPrefix(path, "/"), ""
	if i := strings.LastIndexByte(name, '/'); f.packages[name] == nil {
		name, wanted = name[:i], name[i+1:]
	}
	versions, times, tags := map[string]any{}, map[string]time.Time{}, map[string]string{}
	var modified time.Time
	for _, r := range f.packages[name] {
		versions[r.version], times[r.version] = json.RawMessage("{"+r.fields+"}"), now.Add(-r.age)
		if times[r.version].After(modified) {
			modified = times[r.version]
		}
		if strings.Contains(r.version, "-") {
			tags["canary"] = r.version
		} else {
			tags["latest"] = r.version
		}
	}
	switch {
	case tags[wanted] != "":
		return map[string]any{"version": tags[wanted]}, modified
	case wanted != "":
		return map[string]any{"version": wanted}, modified
	case form == "short":
		return map[string]any{"dist-tags": tags, "versions": versions, "modified": modified}, modified
	}
	return map[string]any{"dist-tags": tags, "versions": versions, "time": times}, modified
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

type rig struct {
	*Filter
	*fakeRegistry
	t *testing.T
}

// newRig has the package "a", with an old 1.0.0 and a young 1.1.0, beside others.
func newRig(t *testing.T, others map[string][]release) rig {
	packages := map[string][]release{"a": {{"1.0.0", 30 * day, ""}, {"1.1.0", 3 * time.Hour, ""}}}
	maps.Copy(packages, others)
	r := rig{&Filter{Min: day}, &fakeRegistry{packages: packages}, t}
	t.Cleanup(func() {
		if held := r.buffered.Load(); held != 0 {
			t.Errorf("%d bytes still count as held", held)
		}
	})
	return r
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// request takes headers as pairs of name and value.
func (r rig) request(name, path, accept string, headers ...string) reply {
	r.t.Helper()
	request := httptest.NewRequest(http.MethodGet, "https://registry.example.test/"+path, nil)
	request.Header.Set("Accept", accept)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	res, err := r.Metadata(request, name, r.fakeRegistry)
	if err != nil {
		r.t.Fatal(err)
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	if res.ContentLength >= 0 && res.ContentLength != int64(len(body)) {
		r.t.Errorf("the body has %d bytes, not %d", len(body), res.ContentLength)
	}
	return reply{res.StatusCode, res.Header, body}
}

func (r rig) get(name, accept string, headers ...string) reply {
	r.t.Helper()
	return r.request(name, strings.Replace(name, "/", "%2f", 1), accept, headers...)
}

// String returns the versions and tags, or else the status and the body.
func (r reply) String() string {
	var document struct {
		Versions map[string]any
		Tags     map[string]string `json:"dist-tags"`
	}
	if json.Unmarshal(r.body, &document) != nil || document.Versions == nil {
		return strings.Join(strings.Fields(fmt.Sprint(r.status, " ", string(r.body))), " ")
	}
	return fmt.Sprint(slices.Sorted(maps.Keys(document.Versions)), " ", document.Tags)
}

const (
	onlyOld = "[1.0.0] map[latest:1.0.0]"
	both    = "[1.0.0 1.1.0] map[latest:1.1.0]"
)

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s:\n got %v\nwant %s", what, got, want)
	}
}

func expectPart(t *testing.T, what string, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%s:\n got %v\nwant a text with %s", what, got, want)
	}
}
