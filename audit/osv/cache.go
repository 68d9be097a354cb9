package osv

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/textfile"
)

const (
	cacheFormat     = 1
	parallelRecords = 12
)

type cached struct {
	Format int `json:"format"`
	// Hit is the key. A record may spell its own time more precisely.
	Hit    Hit     `json:"hit"`
	Record *Record `json:"record"`
}

// Records returns the record of each hit. After an error, it returns those that it got.
func (c *Client) Records(ctx context.Context, hits []Hit) (map[Hit]*Record, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRecords)
	var mu sync.Mutex
	records, asked := map[Hit]*Record{}, map[Hit]bool{}
	for _, hit := range hits {
		if asked[hit] {
			continue
		}
		asked[hit] = true
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			record, err := c.record(ctx, hit)
			if err != nil {
				return fmt.Errorf("get %.80q: %w", hit.ID, err)
			}
			mu.Lock()
			defer mu.Unlock()
			records[hit] = record
			return nil
		})
	}
	return records, group.Wait()
}

func (c *Client) record(ctx context.Context, hit Hit) (*Record, error) {
	// The server's URL is part of the key, so that one server's records are never used for another.
	path := filepath.Join(c.CacheDir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(c.URL+"\n"+hit.ID))))
	usable := c.CacheDir != "" && hit.Modified != ""
	if usable {
		var entry cached
		data, _ := textfile.Load(path, maxResponseSize)
		if err := json.Unmarshal(data, &entry); err == nil && !c.Refresh && entry.Format == cacheFormat && entry.Hit == hit && entry.Record != nil {
			return entry.Record, nil
		}
		usable = entry.Format <= cacheFormat
	}
	var record Record
	if err := c.call(ctx, "/v1/vulns/"+url.PathEscape(hit.ID), nil, &record); err != nil {
		return nil, err
	}
	if record.ID != hit.ID {
		return nil, errors.New("it answered with another record")
	}
	if usable {
		// A cache that cannot be written costs only time.
		_ = store(path, cached{cacheFormat, hit, &record})
	}
	return &record, nil
}

func store(path string, entry cached) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // gone already, once it is renamed
	if err := errors.Join(json.NewEncoder(file).Encode(entry), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
