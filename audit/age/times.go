package age

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fend-dev/fend/ecosystem/packument"
)

// extraRequestTimeout bounds a request that the filter adds.
const extraRequestTimeout = 2 * time.Minute

// A revision is one state of a package in one registry.
type revision struct {
	url      string
	modified int64
}

// unchangedLately reports whether Last-Modified shows that the package has no recent
// release. Most replies then pass without being read.
func (x metadataRequest) unchangedLately(header http.Header) bool {
	modified, err := http.ParseTime(header.Get("Last-Modified"))
	return err == nil && !x.isRecent(modified, registryTime(header))
}

// isRecent reports whether a release of that time is young, or may pin one that is.
func (x metadataRequest) isRecent(published, now time.Time) bool {
	return now.Sub(published)-siblingDelay < x.Min
}

// registryTime returns the current time by the registry's clock, so that a wrong clock on
// the host does not matter. A cached reply's Date may be up to Age seconds old, and within
// that span the host's clock decides.
func registryTime(header http.Header) time.Time {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	cachedFor, _ := strconv.ParseUint(header.Get("Age"), 10, 31)
	return date.Add(min(max(time.Since(date), 0), time.Duration(cachedFor+1)*time.Second))
}

// filterDocument returns what is withheld of doc, the answer to r, or nil.
func (x metadataRequest) filterDocument(r *http.Request, header http.Header, doc *packument.Document) (*packageResult, error) {
	now, modified, times := registryTime(header), doc.Modified, doc.Times
	abbreviated := strings.Contains(r.Header.Get("Accept"), packument.Abbreviated)
	if modified.IsZero() && strings.Contains(header.Get("Content-Type"), packument.Abbreviated) {
		modified, _ = http.ParseTime(header.Get("Last-Modified"))
	}
	switch {
	case len(times) > 0 || !abbreviated || modified.IsZero():
	case now.Sub(modified) >= x.Min || x.excludes(x.name):
		// Nothing is withheld, but the newest releases may have young siblings.
		for _, version := range doc.Tags {
			times[version] = modified
		}
	default:
		var err error
		if times, err = x.timesFromFull(r, doc, modified, now); err != nil {
			return nil, err
		}
	}
	times = x.recent(times, now)
	if len(times) == 0 {
		x.forget(x.name)
		return nil, nil
	}
	return x.decide(x.name, doc, times, now), nil
}

func (x metadataRequest) recent(times map[string]time.Time, now time.Time) map[string]time.Time {
	recent := map[string]time.Time{}
	for version, published := range times {
		if x.isRecent(published, now) {
			recent[version] = published
		}
	}
	return recent
}

// timesFromFull returns the times of the recent versions in short, the abbreviated answer to r.
func (x metadataRequest) timesFromFull(r *http.Request, short *packument.Document, modified, now time.Time) (map[string]time.Time, error) {
	key := revision{r.URL.String(), modified.UnixNano()}
	x.mu.Lock()
	times, known := x.fullTimes[key]
	x.mu.Unlock()
	if known {
		return times, nil
	}
	_, body, err := x.fetch(r, packument.Full)
	if err != nil {
		return nil, err
	}
	defer body.release()
	full := packument.Parse(body.text)
	listed := map[string]bool{}
	for _, version := range full.Index().Versions {
		listed[version] = true
	}
	if len(listed) == 0 && len(short.Index().Versions) > 0 {
		return nil, &unknownAgeError{cause: errors.New("its full metadata lists no versions")}
	}
	times = x.recent(full.Times, now)
	for _, version := range short.Index().Versions {
		// The two forms are cached apart, so the full one may not have the newest release yet.
		if !listed[version] {
			times[version] = modified
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.reserve(1 + len(times)) {
		set(&x.fullTimes, key, times)
	}
	return times, nil
}

// fetch makes a request of the filter's own, with the credentials of r.
func (x metadataRequest) fetch(r *http.Request, accept string) (http.Header, *body, error) {
	ctx, cancel := context.WithTimeout(r.Context(), extraRequestTimeout)
	defer cancel()
	r = unconditional(r.WithContext(ctx))
	r.Header.Set("Accept", accept)
	r.Header.Set("Accept-Encoding", "gzip")
	res, err := x.next.RoundTrip(r)
	if err != nil {
		return nil, nil, &unknownAgeError{err, true}
	}
	if res.StatusCode != http.StatusOK {
		res.Body.Close()
		temporary := res.StatusCode == http.StatusTooManyRequests || res.StatusCode >= http.StatusInternalServerError
		return nil, nil, &unknownAgeError{fmt.Errorf("the registry answered a request for their times with status %d", res.StatusCode), temporary}
	}
	body, err := x.read(res)
	return res.Header, body, err
}
