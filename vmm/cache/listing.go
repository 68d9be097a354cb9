package cache

import (
	"encoding/gob"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fend-dev/fend/internal/panics"
)

// listed is one entry of a layer's listing, which says what its unpacked folder
// should hold. Reading that from the disk image takes many times longer than
// checking it.
type listed struct {
	Name string
	Type fs.FileMode
	// Size is 0 for all but regular files.
	Size int64
}

func listedAs(name string, info fs.FileInfo) listed {
	entry := listed{Name: name, Type: info.Mode().Type()}
	if entry.Type.IsRegular() {
		entry.Size = info.Size()
	}
	return entry
}

func (e listed) isIn(dir string) bool {
	info, err := os.Lstat(dir + "/" + e.Name)
	return err == nil && listedAs(e.Name, info) == e
}

// saveListing ignores errors: without a listing, the check is only slower.
func (l *Layer) saveListing(listing []listed) {
	_ = l.cache.replace(l.File(listingFile), 1, func(f *os.File) error { return gob.NewEncoder(f).Encode(listing) })
}

// matchesListing reports whether dir has every listed entry. It is false if the listing is
// missing or damaged.
func (l *Layer) matchesListing(dir string) bool {
	file, err := os.Open(l.File(listingFile))
	if err != nil {
		return false
	}
	defer file.Close()
	var listing []listed
	if gob.NewDecoder(file).Decode(&listing) != nil {
		return false
	}
	var damaged atomic.Bool
	var checks sync.WaitGroup
	for part := range slices.Chunk(listing, len(listing)/runtime.GOMAXPROCS(0)+1) {
		checks.Go(func() {
			if panics.Catch(func() error { return findMissing(part, dir) }) != nil {
				damaged.Store(true)
			}
		})
	}
	checks.Wait()
	return !damaged.Load()
}

func findMissing(entries []listed, dir string) error {
	if slices.ContainsFunc(entries, func(e listed) bool { return !e.isIn(dir) }) {
		return fs.ErrNotExist
	}
	return nil
}
