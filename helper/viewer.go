package helper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/ui"
)

// viewerService answers the Viewer service. Nothing listens until the first OpenViewer.
type viewerService struct {
	api.UnimplementedViewerServer
	*server
	started time.Time

	mu     sync.Mutex
	page   *ui.Viewer
	stop   func()
	closed bool
}

func (v *viewerService) OpenViewer(ctx context.Context, req *api.OpenViewerRequest) (*api.OpenViewerResponse, error) {
	leave, err := v.gate.enter(req.GetCaller().GetVersion())
	if err != nil {
		return nil, err
	}
	defer leave()
	c, _ := v.locate(req.GetCaller()) // with no project, it shows them all
	if !v.state.Known(c.Root) {
		c.Root = ""
	}
	page, err := v.serve(ctx)
	if err != nil {
		return nil, err
	}
	start := ui.Start{Project: cmp.Or(req.GetProject(), c.Root), View: req.GetView(), ChangesID: req.GetChangesId()}
	lasting, once, err := page.Links(start, req.GetCaller().GetEnviron())
	if err != nil {
		return nil, err
	}
	return &api.OpenViewerResponse{Url: lasting, LaunchUrl: once}, nil
}

func (v *viewerService) serve(ctx context.Context) (*ui.Viewer, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return nil, errRetiring
	}
	if v.page != nil {
		return v.page, nil
	}
	client, err := api.Dial(ctx, v.paths)
	if err != nil {
		return nil, err
	}
	listener, err := listenForBrowsers()
	if err != nil {
		client.Close()
		return nil, hint.Wrap(fmt.Errorf("serve the log viewer: %w", err), "it needs 127.0.0.1; `fend log` shows the same calls")
	}
	v.page = ui.New(client, listener.Addr().String())
	web := &http.Server{
		Handler: v.page, MaxHeaderBytes: 64 << 10, // other servers on loopback set cookies
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(v.logger.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			v.logger.Error("log viewer stopped", "error", err)
		}
	})
	v.stop = func() {
		web.Close()
		client.Close()
		serving.Wait()
	}
	return v.page, nil
}

// close ends the page's connections, and so its calls.
func (v *viewerService) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed = true; v.stop != nil {
		v.stop()
	}
}
