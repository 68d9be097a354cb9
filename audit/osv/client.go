// Package osv speaks to the OSV API, and reads its records. Start with [Client].
package osv

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/panics"
)

const (
	// connectTimeout is short, so that a network that drops packets fails quickly.
	connectTimeout = 5 * time.Second
	// answerTimeout outlasts the 35 seconds that OSV may spend on a batch.
	answerTimeout = 40 * time.Second
	// After probeAfter without an answer, a HEAD request checks that the server is alive. If
	// neither request gets a first byte within silenceTimeout, the server counts as down.
	probeAfter      = 2 * time.Second
	silenceTimeout  = 8 * time.Second
	attempts        = 4
	firstPause      = 100 * time.Millisecond
	maxPause        = 3 * time.Second
	maxResponseSize = 64 << 20
)

var (
	errNoConnection = fmt.Errorf("no connection within %v", connectTimeout)
	errSilent       = fmt.Errorf("it took the connection, and gave no sign of life within %v", silenceTimeout)
	errNoAnswer     = fmt.Errorf("no answer within %v", answerTimeout)
)

// Client is safe for concurrent use.
type Client struct {
	// URL is the API's, without /v1.
	URL  string
	HTTP *http.Client
	// CacheDir keeps the records. Several processes may share it. Empty keeps none.
	CacheDir string
	// Refresh fetches each record anew, and replaces the one in the cache.
	Refresh bool
}

type statusError struct {
	code       int
	retryAfter time.Duration
}

// Error does not quote the server, whose text could be anything.
func (e statusError) Error() string {
	return fmt.Sprintf("it answered %d %s", e.code, http.StatusText(e.code))
}

// call POSTs body, or GETs where that is nil, and decodes the answer.
func (c *Client) call(ctx context.Context, path string, body []byte, answer any) error {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		data, err := c.send(ctx, path, body)
		if err == nil {
			if json.Unmarshal(data, answer) != nil {
				return errors.New("its answer is not in OSV's format")
			}
			return nil
		}
		if attempt == attempts || !isRetryable(err) {
			return err
		}
		status, _ := errors.AsType[statusError](err)
		select {
		case <-time.After(min(max(pause, status.retryAfter), maxPause)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// permanentErrors are the failures that a quick retry will not fix.
var permanentErrors = []error{errNoConnection, errSilent, errNoAnswer, syscall.ECONNREFUSED, syscall.ENETUNREACH, syscall.EHOSTUNREACH}

// isRetryable reports whether another try could succeed.
func isRetryable(err error) bool {
	if status, ok := errors.AsType[statusError](err); ok {
		return status.code >= 500 || status.code == http.StatusTooManyRequests || status.code == http.StatusRequestTimeout
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted && !slices.ContainsFunc(permanentErrors, func(cause error) bool { return errors.Is(err, cause) })
}

func (c *Client) send(ctx context.Context, path string, body []byte) ([]byte, error) {
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, stop := context.WithTimeoutCause(ctx, answerTimeout, errNoAnswer)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	connecting := time.AfterFunc(connectTimeout, func() { cancel(errNoConnection) })
	defer connecting.Stop()
	silence := time.AfterFunc(silenceTimeout, func() { cancel(errSilent) })
	defer silence.Stop()

	unanswered, answered := context.WithCancel(ctx)
	defer answered()
	alive := func() {
		silence.Stop()
		answered()
	}
	probing.Go(func() {
		defer panics.Recover(unanswered)
		if c.probe(unanswered) {
			alive()
		}
	})
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connecting.Stop() }, GotFirstResponseByte: alive,
	})

	data, err := c.exchange(ctx, path, body)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err // the URL may hold a token
	}
	return data, err
}

// probe reports whether the server answers a HEAD request, with any status. That tells a
// server that is busy with a large batch from one that is down.
func (c *Client) probe(ctx context.Context) (alive bool) {
	select {
	case <-time.After(probeAfter):
	case <-ctx.Done():
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, strings.TrimRight(c.URL, "/")+"/", nil)
	if err != nil {
		return false
	}
	client := *c.HTTP
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	return err == nil && response.Body.Close() == nil
}

func (c *Client) exchange(ctx context.Context, path string, body []byte) ([]byte, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return nil, statusError{response.StatusCode, time.Duration(seconds) * time.Second}
	}
	// An answer that is cut here does not decode.
	return io.ReadAll(io.LimitReader(response.Body, maxResponseSize))
}
