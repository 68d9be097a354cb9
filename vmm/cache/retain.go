package cache

import "errors"

// Retain is [Cache.Reclaim] for a cache whose layers do not expire. It removes
// those that nobody holds and that are damaged or not wanted.
func (c *Cache) Retain(wanted func(Info) bool) error {
	if marked, err := c.checkFormat(); !marked {
		return err
	}
	entries, err := ownEntries(c.path(layersDir))
	for _, entry := range entries {
		if m, unreadable := c.readManifest(entry.Name()); unreadable != nil || !m.Usable() || !wanted(m.Info) {
			err = errors.Join(err, c.removeLayer(entry.Name(), 0))
		}
	}
	return errors.Join(err, c.sweep(0))
}
