package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/logformat"
)

// events sends a line of JSON whenever the projects or the log have changed:
// {"overview": Overview} or {"calls": {}}. It ends with either of its sources.
func (v *Viewer) events(w http.ResponseWriter, r *http.Request) {
	// Only once the body is read does the server notice a tab that has closed.
	if !readBody(w, r, &api.WatchCallsRequest{}) {
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	overviews, err := v.helper.Watch(ctx, &api.WatchRequest{Caller: v.caller("")})
	if err != nil {
		failCall(w, err)
		return
	}
	changes, err := v.helper.WatchCalls(ctx, &api.WatchCallsRequest{})
	if err != nil {
		failCall(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	var writing sync.Mutex
	forward := func(name string, next func() ([]byte, error)) {
		defer cancel()
		for err := error(nil); err == nil; {
			var event []byte
			if event, err = next(); err == nil {
				writing.Lock()
				fmt.Fprintf(w, "{%q:%s}\n", name, event)
				err = http.NewResponseController(w).Flush()
				writing.Unlock()
			}
		}
	}
	var sources sync.WaitGroup
	sources.Go(func() {
		forward("overview", func() ([]byte, error) {
			overview, err := overviews.Recv()
			if err != nil {
				return nil, err
			}
			return toJSON.Marshal(overview)
		})
	})
	forward("calls", func() ([]byte, error) {
		_, err := changes.Recv()
		return []byte("{}"), err
	})
	sources.Wait()
}

// export streams what `fend log --json` would print, or for ?format=csv, `--csv`.
func (v *Viewer) export(w http.ResponseWriter, r *http.Request) {
	req := &api.ExportCallsRequest{}
	if !readBody(w, r, req) {
		return
	}
	stream, err := v.helper.ExportCalls(r.Context(), req)
	var batch *api.ExportCallsResponse
	if err == nil {
		batch, err = stream.Recv()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		failCall(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	format := logformat.JSON(w)
	if r.URL.Query().Get("format") == "csv" {
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		format = logformat.CSV(w, false)
	}
	for ; err == nil; batch, err = stream.Recv() {
		for _, call := range batch.GetCalls() {
			if format.Call(call) != nil {
				return
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler) // or a partial export would look complete
	}
}
