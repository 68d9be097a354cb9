package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/vmm/cache"
)

// notes are what the cache keeps about one version of an image. Older releases kept none.
type notes struct {
	// Indexes has the date of each suite that the image is known to match.
	Indexes map[string]time.Time `json:"indexes,omitempty"`
	// Base is the ID of the image that this one is a copy of.
	Base string `json:"base,omitempty"`
	// Checked is when Debian was last found to have nothing newer.
	Checked time.Time `json:"checked,omitzero"`
	// Failures counts the refreshes that have failed since. The last was at Tried.
	Failures int       `json:"failures,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	Tried    time.Time `json:"tried,omitzero"`
	// BootFailure says why the image is [cache.Failed].
	BootFailure string `json:"boot_failure,omitempty"`
}

func notesOf(info cache.Info) (n notes) {
	_ = json.Unmarshal(info.Notes, &n) // With none, the image is as old as its build.
	return n
}

func (n notes) encode() json.RawMessage {
	data, _ := json.Marshal(n) // It fails only for a year after 9999.
	return data
}

func editNotes(c *cache.Cache, id string, edit func(*cache.Info, *notes)) error {
	return c.Update(id, func(info *cache.Info) {
		n := notesOf(*info)
		edit(info, &n)
		info.Notes = n.encode()
	})
}

// checked returns when an image was last known to be up to date.
func checked(info cache.Info) time.Time { return cmp.Or(notesOf(info).Checked, info.Built) }

// IsImage tells an image from the other layers of a cache.
func IsImage(info cache.Info) bool { return strings.HasPrefix(info.Name, namePrefix) }

// newestIndexes returns the latest date of each suite that any image has come from.
func newestIndexes(c *cache.Cache) map[string]time.Time {
	dates := map[string]time.Time{}
	for _, info := range c.All() {
		for suite, date := range notesOf(info).Indexes {
			if !date.Before(dates[suite]) {
				dates[suite] = date
			}
		}
	}
	return dates
}

// newest returns the newest version that is wanted, or nil.
func (b builder) newest(want func(cache.Info) bool) *cache.Info {
	r, all := b.recipe(), b.cache.All()
	if i := slices.IndexFunc(all, func(v cache.Info) bool { return v.Name == r.Name && v.Revision == r.Revision && want(v) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// current returns the version that a sandbox would get, or nil.
func (b builder) current() *cache.Info {
	return b.newest(func(v cache.Info) bool { return v.Usable() && (b.fits == nil || b.fits(v)) })
}

// latest is [builder.current], or a later version that did not boot.
func (b builder) latest() *cache.Info {
	return b.newest(func(v cache.Info) bool { return v.State != cache.Damaged })
}

// Superseded reports whether [Ensure] would now return another version of img from c.
func (img *Image) Superseded(c *cache.Cache) bool {
	for _, v := range c.List() {
		if v.Name == img.Name && v.Revision == img.Revision {
			return v.ID != img.ID
		}
	}
	return false
}

// ErrNoPrevious means that the cache has no image that is known to boot.
var ErrNoPrevious = errors.New("there is no earlier image")

// Previous is [Ensure] for the newest image that is not on trial.
func Previous(ctx context.Context, c *cache.Cache, opts Options) (*Image, error) {
	b, err := newBuilder(c, opts)
	if err != nil {
		return nil, err
	}
	b.fits = func(v cache.Info) bool { return v.State == cache.Good }
	if b.current() == nil && b.base().current() == nil {
		return nil, ErrNoPrevious
	}
	return b.ensure(ctx)
}

// Confirm ends the trial of an image that has booted, and so lets the cache reclaim its predecessor.
func Confirm(c *cache.Cache, img cache.Info) error {
	var errs []error
	for _, v := range c.List() {
		if v.State == cache.OnTrial && (v.ID == img.ID || v.ID == notesOf(img).Base) {
			errs = append(errs, c.Update(v.ID, func(info *cache.Info) {
				if info.State == cache.OnTrial {
					info.State = cache.Good
				}
			}))
		}
	}
	return errors.Join(errs...)
}

// Reject marks an image on trial as failed, because it did not boot although its predecessor did.
func Reject(c *cache.Cache, img cache.Info, cause error) error {
	return editNotes(c, img.ID, func(info *cache.Info, n *notes) {
		// If another sandbox has booted it meanwhile, its predecessor may be gone.
		if info.State == cache.OnTrial {
			info.State, n.BootFailure = cache.Failed, cause.Error()
		}
	})
}
