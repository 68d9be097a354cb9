package age

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/wire"
)

func TestYoungVersionsAreRemovedFromBothForms(t *testing.T) {
	for accept, requests := range map[string]string{short: "[short full short]", full: "[full full]"} {
		r := newRig(t, map[string][]release{"@s/b": {{"1.0.0", 25 * time.Hour, ""}, {"1.1.0", 23 * time.Hour, ""}, {"2.0.0-rc.1", -time.Hour, ""}}})
		r.alter = func(_ *http.Request, _ http.Header, document map[string]any) int {
			if document["modified"] != nil {
				document["modified"] = time.Now().Truncate(day).Add(day) // the same for both requests
			}
			return 0
		}
		for _, encoding := range []string{"br, gzip", "br"} {
			got := r.get("@s/b", accept, "Accept-Encoding", encoding, "Range", "bytes=0-")
			expect(t, accept, got, onlyOld)
			h := got.header
			expect(t, "headers", []string{h.Get("Cache-Control"), h.Get("ETag"), h.Get("Last-Modified") + h.Get("Content-Encoding")}, "[no-store "+editedTag+" ]")
			if bytes.Contains(got.body, []byte("1.1.0")) {
				t.Errorf("a trace is left: %s", got.body)
			}
		}
		expect(t, "requests", r.seen, requests)
	}
}

func TestAnUnchangedReplyPassesUntouchedWithNoFurtherRequest(t *testing.T) {
	for _, age := range []time.Duration{day + time.Minute, 30 * day} {
		for _, dated := range []bool{true, false} {
			r := newRig(t, map[string][]release{"old": {{"1.0.0", age, ""}}})
			r.alter = func(_ *http.Request, header http.Header, _ map[string]any) int {
				if !dated {
					header.Del("Last-Modified")
				}
				return 0
			}
			got := r.get("old", short, "Accept-Encoding", "gzip")
			if !bytes.Equal(got.body, r.sent) || got.header.Get("ETag") != `"same"` || got.header.Get("Content-Encoding") != "gzip" {
				t.Errorf("age %v: got %v with %v", age, got, got.header)
			}
			expect(t, "requests", r.seen, "[short]")
		}
	}
}

func TestACachedCopyIsConfirmedOnlyIfThePackageIsOld(t *testing.T) {
	for _, c := range []struct{ name, header, value, want, requests string }{
		{"old", "If-None-Match", `"same"`, "304", "[full?]"},
		{"a", "If-None-Match", `"same"`, onlyOld, "[full? full]"},
		// These copies may lack a release that has come of age since.
		{"old", "If-None-Match", editedTag, onlyOld, "[full]"},
		{"old", "If-Modified-Since", time.Now().Format(http.TimeFormat), onlyOld, "[full]"},
	} {
		r := newRig(t, map[string][]release{"old": {{"1.0.0", 30 * day, ""}}})
		expect(t, c.name+" "+c.header, r.get(c.name, full, c.header, c.value), c.want)
		expect(t, "requests", r.seen, c.requests)
	}
}

func TestARegistryWithNoTimesStillWorks(t *testing.T) {
	for _, lacks := range [][]string{{"time"}, {"time", "modified"}} {
		for _, accept := range []string{short, full} {
			r := newRig(t, nil)
			r.alter = func(_ *http.Request, _ http.Header, document map[string]any) int {
				for _, key := range lacks {
					delete(document, key)
				}
				return 0
			}
			expect(t, fmt.Sprint(lacks, accept), r.get("a", accept), both)
		}
	}
}

func TestWithoutTheFullMetadataNothingIsOffered(t *testing.T) {
	for want, fail := range map[string]func(http.Header, map[string]any) int{
		"503 {\"error\":\"fend: cannot tell how old the releases of a are": func(http.Header, map[string]any) int { return http.StatusBadGateway },
		"403 {\"error\":\"fend: cannot tell how old":                       func(http.Header, map[string]any) int { return http.StatusNotFound },
		"lists no versions": func(_ http.Header, document map[string]any) int { clear(document); return 0 },
		"encoding":          func(header http.Header, _ map[string]any) int { header.Set("Content-Encoding", "br"); return 0 },
	} {
		r := newRig(t, nil)
		r.alter = func(request *http.Request, header http.Header, document map[string]any) int {
			if request.Header.Get("Accept") == full {
				return fail(header, document)
			}
			return 0
		}
		expectPart(t, "reply", r.get("a", short), want)
		expectPart(t, "notices", wire.Notices(r.Notices(nil, "")), "--min-age off")
		r.alter = nil
		expect(t, "the next try", r.get("a", short), onlyOld)
		expect(t, "notices after it", wire.Notices(r.Notices(nil, "")), "[]")
	}
}

func TestAVersionThatTheFullMetadataLacksIsYoung(t *testing.T) {
	r := newRig(t, nil)
	r.alter = func(_ *http.Request, _ http.Header, document map[string]any) int {
		if times, ok := document["time"].(map[string]time.Time); ok {
			delete(times, "1.1.0")
			delete(document["versions"].(map[string]any), "1.1.0")
		}
		return 0
	}
	expect(t, "versions", r.get("a", short), onlyOld)
}

func TestAgeIsByTheRegistrysClock(t *testing.T) {
	for _, skew := range []time.Duration{-60 * day, 60 * day} {
		r := newRig(t, nil)
		r.skew = skew
		expect(t, skew.String(), r.get("a", short), onlyOld)
		expectPart(t, "tarball", r.Tarball("a", "1.1.0"), "3 hours old")
	}
	// A cache has kept this reply for two days, and so 1.1.0 has come of age.
	r := newRig(t, nil)
	r.skew = -2 * day
	r.alter = func(_ *http.Request, header http.Header, _ map[string]any) int {
		header.Set("Age", "172800")
		return 0
	}
	expect(t, "a cached reply", r.get("a", short), both)
}

func TestTheEndpointsOfOneVersionOrTag(t *testing.T) {
	r := newRig(t, map[string][]release{"@s/b": {{"1.0.0", 30 * day, ""}, {"1.1.0", time.Hour, ""}, {"2.0.0-rc.1", time.Hour, ""}}})
	for path, want := range map[string]string{
		"@s%2fb/1.0.0": `200 { "version": "1.0.0" }`, "@s%2fb/latest": `200 { "version": "1.0.0" }`, "@s/b/latest": `200 { "version": "1.0.0" }`,
		"@s/b/1.1.0": `403 {"error":"fend: @s/b@1.1.0 was withheld`, "@s/b/canary": `403 {"error":"fend: @s/b@2.0.0-rc.1 was withheld`,
	} {
		expectPart(t, path, r.request("@s/b", path, full), want)
	}
	expect(t, "a moved tag", r.request("a", "a/latest", full).header.Get("Cache-Control"), "no-store")
}

func TestAPackageWithOnlyYoungVersionsIsRefused(t *testing.T) {
	r := newRig(t, map[string][]release{"new": {{"0.9.0", time.Hour, ""}, {"0.10.0", 10 * time.Minute, ""}}})
	const want = "new@0.10.0 was withheld: it is 10 minutes old, and the minimum release age is 24 hours"
	expectPart(t, "reply", r.get("new", short), `403 {"error":"fend: `+want)
	expectPart(t, "notices", wire.Notices(r.Notices(nil, "")), want)
}

func TestADocumentThatWillBeWrittenBackIsWhole(t *testing.T) {
	expect(t, "versions", newRig(t, nil).request("a", "a?write=true", full), both)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answering(header http.Header, body []byte) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: header.Clone(), ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}, nil
	}
}

func TestMemoryIsBounded(t *testing.T) {
	r := newRig(t, nil)
	r.buffered.Add(maxBuffered)
	expectPart(t, "a full budget", r.get("a", full), "503 ")
	r.buffered.Add(-maxBuffered)

	bomb := bytes.Repeat(compress(make([]byte, 1<<20)), maxDocument>>20+1)
	res, err := r.Metadata(httptest.NewRequest(http.MethodGet, "/a", nil), "a", answering(http.Header{"Content-Encoding": {"gzip"}}, bomb))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body)
	expectPart(t, "a small reply that unpacks to a huge one", string(text), "larger than 256 MB")
}

// BenchmarkMetadata filters a package of the size of Next.js: 3,000 versions and 25 MB.
func BenchmarkMetadata(b *testing.B) {
	for _, c := range []struct {
		name     string
		newest   time.Duration
		dated    bool
		encoding string
	}{
		{"old", 30 * day, true, "identity"},
		{"old without Last-Modified", 30 * day, false, "identity"},
		{"young", time.Hour, true, "identity"},
		{"young in gzip", time.Hour, true, "gzip"},
	} {
		var versions, times []string
		for i := range 3000 {
			var dependencies []string
			for j := range 220 {
				dependencies = append(dependencies, fmt.Sprintf(`"@scope/some-dependency-%d":"^%d.2.3"`, j, i%(j+1)))
			}
			versions = append(versions, fmt.Sprintf(`"1.%d.0":{"devDependencies":{%s}}`, i, strings.Join(dependencies, ",")))
			times = append(times, fmt.Sprintf(`"1.%d.0":%q`, i, time.Now().Add(-c.newest-time.Duration(2999-i)*day).Format(time.RFC3339)))
		}
		body := fmt.Appendf(nil, `{"dist-tags":{"latest":"1.2999.0"},"versions":{%s},"time":{%s}}`, strings.Join(versions, ","), strings.Join(times, ","))
		size, header := len(body), http.Header{"Content-Encoding": {c.encoding}}
		if c.encoding == "gzip" {
			body = compress(body)
		}
		if c.dated {
			header.Set("Last-Modified", time.Now().Add(-c.newest).UTC().Format(http.TimeFormat))
		}
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				filter := &Filter{Min: day}
				res, err := filter.Metadata(httptest.NewRequest(http.MethodGet, "/a", nil), "a", answering(header, body))
				if err != nil || filter.Active() != (c.newest < day) {
					b.Fatal(err, filter.Active())
				}
				_, _ = io.Copy(io.Discard, res.Body)
				res.Body.Close()
			}
		})
	}
}
