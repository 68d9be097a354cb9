// Package viewer puts the log viewer on a port of the host's loopback: start with [Server.Page]. The
// page and its handler are in package ui.
package viewer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/ui"
)

// ErrClosed means that the helper is stopping.
var ErrClosed = errors.New("the helper is stopping")

// A Server serves the page. Nothing listens until the first [Server.Page].
type Server struct {
	Paths  api.Paths
	Logger *slog.Logger

	mu     sync.Mutex
	page   *ui.Viewer
	stop   func()
	closed bool
}

// Page starts serving, if it has not yet.
func (s *Server) Page(ctx context.Context) (*ui.Viewer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	if s.page != nil {
		return s.page, nil
	}
	client, err := api.Dial(ctx, s.Paths)
	if err != nil {
		return nil, err
	}
	listener, err := listenForBrowsers()
	if err != nil {
		client.Close()
		return nil, hint.Wrap(fmt.Errorf("serve the log viewer: %w", err), facts.UseLogCommand)
	}
	s.page = ui.New(client, listener.Addr().String())
	web := &http.Server{
		Handler: s.page, MaxHeaderBytes: 64 << 10, // other servers on loopback set cookies
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.Logger.Error("log viewer stopped", "error", err)
		}
	})
	s.stop = func() {
		web.Close()
		client.Close()
		serving.Wait()
	}
	return s.page, nil
}

// Close ends the page's connections, and so its calls.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.stop != nil {
		s.stop()
	}
}
