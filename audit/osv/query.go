package osv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/panics"
)

const (
	maxBatch        = 1000
	parallelBatches = 4
	maxPages        = 200
	// Up to maxRejected rejected queries count as odd names. More mean that the server
	// rejects everything.
	maxRejected = 20
)

// Query asks about one release. [Client.Ask] fills in the answer.
type Query struct {
	Package lockfile.Package

	Hits []Hit
	// Rejected means that OSV found the query malformed, and so did not answer it.
	Rejected bool

	pageToken string
}

// A Hit identifies one revision of a record.
type Hit struct {
	ID       string `json:"id"`
	Modified string `json:"modified"`
}

type wireQuery struct {
	Package   Name   `json:"package"`
	Version   string `json:"version"`
	PageToken string `json:"page_token,omitempty"`
}

type wireResult struct {
	Vulns         []Hit  `json:"vulns"`
	NextPageToken string `json:"next_page_token"`
}

// Ask answers queries. After an error, they hold the hits that had arrived.
func (c *Client) Ask(ctx context.Context, queries []*Query) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBatches)
	var rejected atomic.Int32
	for batch := range slices.Chunk(queries, maxBatch) {
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			return c.askBatch(ctx, batch, &rejected)
		})
	}
	return group.Wait()
}

func (c *Client) askBatch(ctx context.Context, batch []*Query, rejected *atomic.Int32) error {
	for range maxPages {
		unfinished, err := c.askPage(ctx, batch)
		if status, _ := errors.AsType[statusError](err); status.code == http.StatusBadRequest {
			// One malformed query fails all. Halving the batch finds it.
			if half := len(batch) / 2; half > 0 {
				if err := c.askBatch(ctx, batch[:half], rejected); err != nil {
					return err
				}
				return c.askBatch(ctx, batch[half:], rejected)
			}
			if batch[0].Rejected = true; rejected.Add(1) <= maxRejected {
				return nil
			}
		}
		if batch = unfinished; err != nil || len(batch) == 0 {
			return err
		}
	}
	return fmt.Errorf("its answer did not end after %d pages", maxPages)
}

func (c *Client) askPage(ctx context.Context, batch []*Query) (unfinished []*Query, err error) {
	queries := make([]wireQuery, len(batch))
	for i, q := range batch {
		queries[i] = wireQuery{NameOf(q.Package), publicVersion(q.Package), q.pageToken}
	}
	body, err := json.Marshal(map[string]any{"queries": queries})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Results []wireResult `json:"results"`
	}
	if err := c.call(ctx, "/v1/querybatch", body, &answer); err != nil {
		return nil, err
	}
	if len(answer.Results) != len(batch) {
		return nil, fmt.Errorf("it gave %d results for %d queries", len(answer.Results), len(batch))
	}
	for i, result := range answer.Results {
		q := batch[i]
		q.Hits = append(q.Hits, result.Vulns...)
		if q.pageToken = result.NextPageToken; q.pageToken != "" {
			unfinished = append(unfinished, q)
		}
	}
	return unfinished, nil
}
