package calllog

import "time"

// evictAfter is how long a page of the file that was read stays in the process's
// resident memory. Unless the kernel is told, that is for ever.
const evictAfter = 2 * time.Second

// used notes a transaction. The caller holds mu.
func (f *file) used() {
	if f.eviction != nil {
		return
	}
	f.eviction = time.AfterFunc(evictAfter, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.eviction = nil; f.db != nil {
			evictPages(f.handle)
		}
	})
}
