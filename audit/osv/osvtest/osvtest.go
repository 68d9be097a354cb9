// Package osvtest is a stand-in for the OSV API, for tests. Start with [Start].
package osvtest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// now dates a record, so that no cache mistakes it for another test's.
func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// Server serves records on loopback. It is safe for concurrent use.
type Server struct {
	// URL is the value for FEND_OSV_URL.
	URL string

	mu      sync.Mutex
	records map[string]*osv.Record
	// about has the ids of the records that name a package, or once did.
	about          map[string][]string
	asked, fetched []string
	rejected       []string
	failures       []int
	pageSize       int
}

// Start serves records until the test ends.
func Start(t testing.TB, records ...osv.Record) *Server {
	s := &Server{records: map[string]*osv.Record{}, about: map[string][]string{}}
	for _, record := range records {
		s.Put(record)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/querybatch", s.queryBatch)
	mux.HandleFunc("GET /v1/vulns/{id}", s.vuln)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.failures) > 0 {
			w.WriteHeader(s.failures[0])
			s.failures = s.failures[1:]
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Malware returns a record that lists one release, as MAL- records do.
func Malware(id, name, version string) osv.Record {
	return osv.Record{
		ID: id, Modified: now(), Summary: "Malicious code in " + name + " (npm)",
		Affected: []osv.Affected{{Package: osv.Name{Ecosystem: "npm", Name: name}, Versions: []string{version}}},
	}
}

// Vulnerability returns a record for every version below fixed, or for all if
// that is empty. severity is GitHub's word: LOW, MODERATE, HIGH or CRITICAL.
func Vulnerability(id, name, fixed, severity string) osv.Record {
	events := []osv.Event{{Introduced: "0"}}
	if fixed != "" {
		events = append(events, osv.Event{Fixed: fixed})
	}
	return osv.Record{
		ID: id, Modified: now(), Summary: "A flaw in " + name, Database: map[string]any{"severity": severity},
		Affected: []osv.Affected{{Package: osv.Name{Ecosystem: "npm", Name: name}, Ranges: []osv.Range{{Type: "SEMVER", Events: events}}}},
	}
}

// ForPython turns a record of [Malware] or [Vulnerability] into one about Python's package of that name.
func ForPython(record osv.Record) osv.Record {
	record.Summary = strings.Replace(record.Summary, "(npm)", "(PyPI)", 1)
	record.Affected[0].Package.Ecosystem = lockfile.PyPI.OSV()
	for i := range record.Affected[0].Ranges {
		record.Affected[0].Ranges[i].Type = "ECOSYSTEM"
	}
	return record
}

// Put adds a record, or replaces the one with its id.
func (s *Server) Put(record osv.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[record.ID] = &record
	for _, a := range record.Affected {
		if name := a.Package.Name; !slices.Contains(s.about[name], record.ID) {
			s.about[name] = append(s.about[name], record.ID)
		}
	}
}

// Fail answers the next requests with these statuses.
func (s *Server) Fail(statuses ...int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = statuses
}

// Reject fails each batch that asks about one of names.
func (s *Server) Reject(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rejected = names
}

// Page splits each query's hits into pages of size, after a first one that is empty.
func (s *Server) Page(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pageSize = size
}

// Asked returns name@version of each query so far.
func (s *Server) Asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

// Fetched returns the id of each record that was asked for so far.
func (s *Server) Fetched() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.fetched)
}

type query struct {
	Package   osv.Name `json:"package"`
	Version   string   `json:"version"`
	PageToken string   `json:"page_token"`
}

type result struct {
	Vulns         []osv.Hit `json:"vulns,omitempty"`
	NextPageToken string    `json:"next_page_token,omitempty"`
}

func (s *Server) queryBatch(w http.ResponseWriter, r *http.Request) {
	var batch struct {
		Queries []query `json:"queries"`
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if decoder.Decode(&batch) != nil || len(batch.Queries) > 1000 || slices.ContainsFunc(batch.Queries, s.malformed) {
		http.Error(w, `{"code":3,"message":"Invalid query."}`, http.StatusBadRequest)
		return
	}
	var results []result
	for _, q := range batch.Queries {
		s.asked = append(s.asked, q.Package.Name+"@"+q.Version)
		results = append(results, s.answer(q))
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"results": results})
}

func (s *Server) malformed(q query) bool {
	return !slices.Contains([]string{"npm", "PyPI"}, q.Package.Ecosystem) || q.Package.Name == "" || q.Version == "" || slices.Contains(s.rejected, q.Package.Name)
}

func (s *Server) answer(q query) result {
	release := lockfile.Package{Name: q.Package.Name, Version: q.Version}
	if q.Package.Ecosystem == lockfile.PyPI.OSV() {
		release.Ecosystem = lockfile.PyPI
	}
	var hits []osv.Hit
	for _, id := range s.about[q.Package.Name] {
		record := s.records[id]
		if affected, _ := record.Affects(release); affected && record.Withdrawn == "" {
			hits = append(hits, osv.Hit{ID: record.ID, Modified: record.Modified})
		}
	}
	if s.pageSize == 0 || len(hits) == 0 {
		return result{Vulns: hits}
	}
	start, err := strconv.Atoi(q.PageToken)
	if err != nil {
		return result{NextPageToken: "0"}
	}
	if end := start + s.pageSize; end < len(hits) {
		return result{hits[start:end], strconv.Itoa(end)}
	}
	return result{Vulns: hits[start:]}
}

func (s *Server) vuln(w http.ResponseWriter, r *http.Request) {
	s.fetched = append(s.fetched, r.PathValue("id"))
	record, ok := s.records[r.PathValue("id")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(record)
}
