package inject

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	maxDrained     = 64 << 20
	maxExplanation = 500
)

type (
	authorizationKey struct{}
	archiveKey       struct{}
	resolvesKey      struct{}
)

// Resolves reports whether a placeholder in r would be replaced or refused, and not passed on as it is.
func Resolves(r *http.Request) bool { return r.Context().Value(resolvesKey{}) == true }

// WithAuthorization returns r so that a [Middleware]'s next sends it with header
// as its Authorization ("Bearer …" or "Basic …"), except in plain HTTP. An echo
// of it reads "[redacted]".
func WithAuthorization(r *http.Request, header Value) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), authorizationKey{}, header))
}

// ForArchive returns r so that a 200 answer that is a gzip file keeps every byte
// of its body, and its length. Any other answer is masked as usual.
func ForArchive(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), archiveKey{}, true))
}

// IsArchive reports whether res has a body that [ForArchive] kept as the server sent it.
func IsArchive(res *http.Response) bool {
	body, ok := res.Body.(*responseBody)
	return ok && body.archive
}

// Answer returns a response to r that fend gives instead of the server. It first drains r's
// body, since many clients read nothing until they have sent all of it.
func Answer(r *http.Request, status int, contentType, text string) *http.Response {
	if r.Body != nil && r.ContentLength > 0 && r.ContentLength <= maxDrained && r.Header.Get("Expect") == "" {
		_, _ = io.Copy(io.Discard, r.Body) // the answer is the same
	}
	return &http.Response{
		StatusCode: status,
		Header: http.Header{
			"Content-Type":   {contentType},
			"Content-Length": {strconv.Itoa(len(text))},
			"Cache-Control":  {"no-store"},
		},
		ContentLength: int64(len(text)),
		Body:          io.NopCloser(strings.NewReader(text)),
		Request:       r,
	}
}

// Explain is [Answer] with an error and its hint as the text.
func Explain(r *http.Request, status int, err error) *http.Response {
	return Answer(r, status, "text/plain; charset=utf-8", explanation(err))
}

func explanation(err error) string {
	text := "fend: " + safetext.Line(err.Error(), maxExplanation) + "\n"
	if remedy := hint.Of(err); remedy != "" {
		text += "hint: " + safetext.Line(remedy, maxExplanation) + "\n"
	}
	return text
}
