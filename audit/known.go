package audit

import (
	"cmp"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/jsonstore"
	"github.com/fend-dev/fend/internal/safetext"
)

var knownFile = jsonstore.File{Name: "malware.json", Loss: "fend's memory of known malware, which matters only while OSV cannot be reached"}

// A guest can ask for any number of listed packages, so the store is bounded.
const (
	maxKnownRecords  = 10_000
	maxKnownVersions = 200
)

// KnownMalware remembers the malware that OSV has reported, for all projects, so that it
// stays blocked during an outage. It is safe for concurrent use, and a nil one remembers
// nothing.
type KnownMalware struct {
	// Dir holds the file.
	Dir    string
	Logger *slog.Logger

	mu       sync.Mutex
	byName   map[osv.Name][]knownRecord
	count    int
	revision int
	// changed says that the file is out of date.
	changed bool
	// loaded describes the file as it was last read or written. It is nil if there was none.
	loaded os.FileInfo
}

// A knownRecord is what one malware record says about one package.
type knownRecord struct {
	ID      string `json:"id"`
	Summary string `json:"summary"`
	osv.Affected
}

type knownContent struct {
	jsonstore.Header
	Records []knownRecord `json:"records"`
}

// Load reads the file if it has changed. Call it before each command.
func (k *KnownMalware) Load() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	info := k.stat()
	if k.byName != nil && atomicfile.Unchanged(info, k.loaded) {
		return nil
	}
	var content knownContent
	if err := knownFile.Read(k.Dir, &content); err != nil {
		return err
	}
	k.byName, k.count, k.loaded = map[osv.Name][]knownRecord{}, len(content.Records), info
	k.revision++
	for _, r := range content.Records {
		k.byName[r.Package] = append(k.byName[r.Package], r)
	}
	return nil
}

func (k *KnownMalware) stat() os.FileInfo {
	info, _ := os.Stat(filepath.Join(k.Dir, knownFile.Name))
	return info
}

// Revision changes whenever more malware may be known. It is 0 while none is.
func (k *KnownMalware) Revision() int {
	if k == nil {
		return 0
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.count == 0 {
		return 0
	}
	return k.revision
}

func (r knownRecord) record() *osv.Record {
	return &osv.Record{ID: r.ID, Summary: r.Summary, Affected: []osv.Affected{r.Affected}, Database: map[string]any{"cwe_ids": []any{maliciousCode}}}
}

func (r knownRecord) affects(p lockfile.Package) bool {
	affected, _ := r.record().Affects(p)
	return affected
}

// recordsFor returns the records that list p.
func (k *KnownMalware) recordsFor(p lockfile.Package) (records []*osv.Record) {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, r := range k.byName[osv.NameOf(p)] {
		if r.affects(p) {
			records = append(records, r.record())
		}
	}
	return records
}

// remember keeps the malware among p's records, with the other versions that each lists.
func (k *KnownMalware) remember(p lockfile.Package, records []*osv.Record) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	name := osv.NameOf(p)
	for _, r := range records {
		if !isMalware(r, p) {
			continue
		}
		id := safetext.Line(r.ID, maxID)
		i := slices.IndexFunc(k.byName[name], func(known knownRecord) bool { return known.ID == id })
		if i < 0 && k.count >= maxKnownRecords {
			k.Logger.Warn("malware not remembered, since the store is full", "id", id)
			continue
		}
		if i < 0 {
			i, k.count = len(k.byName[name]), k.count+1
			k.byName[name] = append(k.byName[name], knownRecord{ID: id, Summary: summaryOf(r), Affected: osv.Affected{Package: name}})
		}
		if known := &k.byName[name][i]; known.add(p, r.For(p)) {
			k.changed, k.revision = true, k.revision+1
		}
	}
}

// add merges the affected versions into r, and reports whether r changed. It builds new
// slices, since [KnownMalware.recordsFor] has handed out the old ones.
func (r *knownRecord) add(p lockfile.Package, entries []osv.Affected) bool {
	before := r.Affected
	versions, ranges := slices.Concat([]string{p.Version}, r.Versions), []osv.Range(nil)
	for _, a := range entries {
		versions, ranges = append(versions, a.Versions...), append(ranges, a.Ranges...)
	}
	if len(entries) > 0 {
		r.Ranges = ranges
	}
	slices.Sort(versions)
	if versions = slices.Compact(versions); len(versions) <= maxKnownVersions {
		r.Versions = versions
	} else if !r.affects(p) {
		r.Versions = slices.Concat(r.Versions, []string{p.Version})
	}
	return !reflect.DeepEqual(before, r.Affected)
}

// withdraw removes p from each remembered record that is missing from active, OSV's complete
// answer for p. A record's other versions stay until OSV has answered for them too.
func (k *KnownMalware) withdraw(p lockfile.Package, active []*osv.Record) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	name := osv.NameOf(p)
	records := k.byName[name]
	for i := range records {
		r := &records[i]
		stands := slices.ContainsFunc(active, func(s *osv.Record) bool { return safetext.Line(s.ID, maxID) == r.ID && isMalware(s, p) })
		if !stands && r.affects(p) {
			r.Versions = slices.DeleteFunc(slices.Clone(r.Versions), func(version string) bool { return osv.IsVersionOf(p, version) })
			r.Ranges, k.changed = nil, true
		}
	}
	if kept := slices.DeleteFunc(records, func(r knownRecord) bool { return len(r.Versions)+len(r.Ranges) == 0 }); len(kept) < len(records) {
		k.byName[name], k.count = kept, k.count-len(records)+len(kept)
	}
}

// save writes what has changed. If that fails, the verdicts still hold until the helper ends.
func (k *KnownMalware) save() {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.changed {
		return
	}
	records := slices.Concat(slices.Collect(maps.Values(k.byName))...)
	slices.SortFunc(records, func(a, b knownRecord) int {
		return cmp.Or(strings.Compare(a.Package.Name, b.Package.Name), strings.Compare(a.ID, b.ID))
	})
	err := knownFile.Update(k.Dir, func() (any, error) {
		// The read fails for a newer format, which must stay untouched.
		return knownContent{jsonstore.Current(), records}, knownFile.Read(k.Dir, &knownContent{})
	})
	if err != nil {
		k.Logger.Warn("known malware not saved", "error", err)
		return
	}
	k.changed, k.loaded = false, k.stat()
}
