package cache

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

const (
	attempts      = 4
	firstBackoff  = 100 * time.Millisecond
	answerTimeout = 15 * time.Second
	// A response has stalled once minFlow bytes take longer than stallTimeout.
	stallTimeout = 30 * time.Second
	minFlow      = 4 << 10
)

// ErrRefused means that a mirror answered that it lacks a file, or will not serve it.
var ErrRefused = errors.New("the mirror does not serve it")

// A Mirror is a web server that layers are built from.
type Mirror struct {
	base    *url.URL
	client  *http.Client
	setting string
	// answered is set once the mirror is known to be within reach.
	answered atomic.Bool
	// hasFallback is set if another mirror can be asked, which is quicker than retrying after a timeout.
	hasFallback bool
}

// NewMirror returns the mirror at an HTTP or HTTPS address. setting names the option with
// which the user picks another mirror, for hints. A nil client means the default one.
func NewMirror(address, setting string, client *http.Client) (*Mirror, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The address is not shown, since it may hold a password.
		return nil, hint.Wrap(fmt.Errorf("%s is not a web address", setting), "give one that starts with https:// or http://")
	}
	return &Mirror{base: base, client: cmp.Or(client, http.DefaultClient), setting: setting}, nil
}

// String returns the mirror's address, without credentials.
func (m *Mirror) String() string {
	return (&url.URL{Scheme: m.base.Scheme, Host: m.base.Host, Path: m.base.Path}).String()
}

// WithHint adds to err, which the mirror caused, the hint to try again or to use another mirror.
func (m *Mirror) WithHint(err error) error {
	return hint.Wrap(err, "try again later, or set %s to another mirror", m.setting)
}

// Get returns a file of at most limit bytes, which the caller must verify.
func (m *Mirror) Get(ctx context.Context, path string, limit int64) ([]byte, error) {
	var data []byte
	err := m.retry(ctx, path, func() error {
		return m.request(ctx, path, 0, func(body io.Reader, _ bool) (err error) {
			data, err = io.ReadAll(io.LimitReader(body, limit+1))
			if int64(len(data)) > limit {
				return fmt.Errorf("it is larger than %d bytes", limit)
			}
			return err
		})
	})
	return data, err
}

// A transientError may not happen again.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// An unreachableError means that the mirror did not answer at all.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// A refusal is an error with which our own HTTP client refuses a request, such as a
// forbidden redirect. It has its own hint, and is not retried.
type refusal interface {
	error
	Refusal()
}

// errAdvanced marks an attempt that failed after it had got further than any before.
var errAdvanced = errors.New("the connection was lost")

func (m *Mirror) retry(ctx context.Context, path string, attempt func() error) error {
	for failures := 0; ; {
		began := time.Now()
		err := attempt()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, errAdvanced) {
			failures = 0
			continue
		}
		failures++
		_, again := errors.AsType[transientError](err)
		if !again || failures == attempts || m.hasFallback && time.Since(began) >= answerTimeout {
			return m.explain(fmt.Errorf("download %s from %s: %w", path, m, err))
		}
		if err := sleep(ctx, firstBackoff<<(failures-1)); err != nil {
			return err
		}
	}
}

func (m *Mirror) explain(err error) error {
	if _, ok := errors.AsType[refusal](err); ok {
		return err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return hint.Wrap(err, "check the clock, and that this machine trusts the mirror's CA; or set %s to another mirror", m.setting)
	}
	if _, ok := errors.AsType[unreachableError](err); ok {
		return hint.Wrap(err, "fend needs the network this once: check your connection and proxy, or set %s to a mirror that you can reach", m.setting)
	}
	return m.WithHint(err)
}

// request downloads a file from offset on, and calls read with the body. resumed is false if
// the body starts at the beginning of the file instead.
func (m *Mirror) request(ctx context.Context, path string, offset int64, read func(body io.Reader, resumed bool) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(answerTimeout, cancel)
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, m.base.JoinPath(path).String(), nil)
	if err != nil {
		return err
	}
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	// Digests and offsets are those of the file as it is stored.
	req.Header.Set("Accept-Encoding", "identity")
	resp, err := m.client.Do(req)
	if err != nil {
		return m.classify(ctx, err)
	}
	defer resp.Body.Close()
	m.answered.Store(true)

	switch code := resp.StatusCode; {
	case code == http.StatusOK, code == http.StatusPartialContent && offset > 0:
		return read(&watchedBody{ctx: ctx, body: resp.Body, watchdog: watchdog}, code == http.StatusPartialContent)
	case code == http.StatusRequestedRangeNotSatisfiable && offset > 0:
		return read(http.NoBody, true)
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code >= 500:
		return transientError{fmt.Errorf("HTTP status %d", code)}
	default:
		return fmt.Errorf("%w (HTTP status %d)", ErrRefused, code)
	}
}

// classify decides whether a failed request is retried. A timeout or a refused connection
// from a mirror that has never answered is not, so that a machine with no network gets its
// error soon.
func (m *Mirror) classify(ctx context.Context, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[refusal](err); ok {
		return err
	}
	op, isOp := errors.AsType[*net.OpError](err)
	timedOut := isOp && op.Timeout()
	if ctx.Err() != nil {
		timedOut, err = true, fmt.Errorf("no answer in %v", answerTimeout)
	}
	if (timedOut || errors.Is(err, syscall.ECONNREFUSED)) && !m.answered.Load() {
		return unreachableError{err}
	}
	return transientError{unreachableError{err}}
}

// watchedBody ends a response that has stalled.
type watchedBody struct {
	ctx      context.Context
	body     io.Reader
	watchdog *time.Timer
	// waited and got are counted from when minFlow was last reached.
	waited time.Duration
	got    int
}

func (w *watchedBody) Read(p []byte) (int, error) {
	began := time.Now()
	w.watchdog.Reset(stallTimeout - w.waited)
	n, err := w.body.Read(p)
	w.watchdog.Stop()
	if w.waited, w.got = w.waited+time.Since(began), w.got+n; w.got >= minFlow {
		w.waited, w.got = 0, 0
	}
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case w.ctx.Err() != nil:
		return n, transientError{fmt.Errorf("no data for %v", stallTimeout)}
	default:
		return n, transientError{fmt.Errorf("the connection was lost: %w", err)}
	}
}
