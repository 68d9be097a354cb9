package audit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fend-dev/fend/audit/osv"
)

type dialer func(t *testing.T) (net.Conn, error)

const never = time.Hour

// answering takes that long over a batch, and over any other request.
func answering(batch, other time.Duration) dialer {
	return func(t *testing.T) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			request, err := http.ReadRequest(bufio.NewReader(far))
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, request.Body)
			delay, answer := other, "404 Not Found\r\n\r\n"
			if request.Method == http.MethodPost {
				delay, answer = batch, "200 OK\r\n\r\n"+`{"results": [{}]}`
			}
			select {
			case <-time.After(delay):
				fmt.Fprint(far, "HTTP/1.0 ", answer)
			case <-t.Context().Done():
			}
		}()
		return near, nil
	}
}

func failing(cause error) dialer {
	return func(*testing.T) (net.Conn, error) { return nil, &net.OpError{Op: "dial", Err: cause} }
}

func TestHowLongAnAuditWaits(t *testing.T) {
	dropping := func(t *testing.T) (net.Conn, error) {
		<-t.Context().Done()
		return nil, t.Context().Err()
	}
	for name, c := range map[string]struct {
		dial    dialer
		wait    time.Duration
		audited bool
	}{
		"refused":             {failing(syscall.ECONNREFUSED), 0, false},
		"no route":            {failing(syscall.ENETUNREACH), 0, false},
		"no such name":        {failing(&net.DNSError{IsNotFound: true}), 0, false},
		"reset":               {failing(syscall.ECONNRESET), 700 * time.Millisecond, false},
		"packets are dropped": {dropping, 5 * time.Second, false},
		"silent":              {answering(never, never), 8 * time.Second, false},
		"slow at everything":  {answering(7*time.Second, never), 7 * time.Second, true},
		"slow at the batch":   {answering(36*time.Second, 5*time.Second), 36 * time.Second, true},
		"stuck in the batch":  {answering(never, 0), 40 * time.Second, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			auditor := Auditor{OSV: osv.Client{URL: "http://osv.example.test", HTTP: &http.Client{Transport: &http.Transport{
				DialContext: func(context.Context, string, string) (net.Conn, error) { return c.dial(t) },
			}}}}
			start := time.Now() // on the test's own clock
			_, err := auditor.Check(t.Context(), releases("a@1.0.0"))
			if errors.Is(err, ErrUnreachable) == c.audited || time.Since(start) != c.wait {
				t.Errorf("%s: after %v: %v", name, time.Since(start), err)
			}
		})
	}
}
