package inject

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// A Resolver returns the value that a placeholder stands for toward the target.
// It is called once for each placeholder in each request, perhaps concurrently,
// and may wait until ctx is done.
//
// After any error the request is not forwarded, and the guest gets a 403 with the
// error's text and hint. Wrap one of the errors below, and add the secret's name.
type Resolver func(ctx context.Context, p Placeholder) (Value, error)

// The reasons for which a [Resolver] refuses, each with a hint.
var (
	ErrUnknown  = hint.Wrap(errors.New("the placeholder is not one of this command's"), "give the command its own with `--secret NAME`")
	ErrDead     = hint.Wrap(errors.New("the placeholder ended with its command"), "read it from the environment on each run, and do not save it")
	ErrNotBound = hint.Wrap(errors.New("the secret is not bound to this host"), facts.BindSecret)
	ErrDenied   = hint.Wrap(errors.New("the use of the secret was denied"), "run the command again and allow it, or pass `--secret NAME`")
)

const maxPlaceholders = 16

var errTooMany = fmt.Errorf("the request has more than %d placeholders", maxPlaceholders)

// Placeholders are not replaced in these headers. None of them is for credentials, and
// servers reflect or store them, often in a form that masking would not recognize.
var (
	reflectedNames = []string{
		"baggage", "cache-control", "connection", "date", "destination", "dropbox-api-arg", "expect", "forwarded", "from",
		"host", "last-event-id", "link", "location", "origin", "pragma", "prefer", "range", "referer", "sec-websocket-key",
		"sec-websocket-version", "slug", "te", "traceparent", "tracestate", "trailer", "upgrade", "via", "x-real-ip",
	}
	reflectedPrefixes = []string{"accept", "access-control-", "content-", "if-", "upload-", "x-forwarded-", "x-original-", "x-rewrite-"}
	reflectedParts    = []string{
		"user-agent", "request-id", "requestid", "correlation", "trace-id", "traceid", "idempotency",
		"-meta-", "-metadata", "-tagging", "-redirect", "filename", "file-name", "-method",
	}
)

func isReflectedHeader(header string) bool {
	name := strings.ReplaceAll(strings.ToLower(header), "_", "-")
	return slices.Contains(reflectedNames, name) ||
		slices.ContainsFunc(reflectedPrefixes, func(p string) bool { return strings.HasPrefix(name, p) }) ||
		slices.ContainsFunc(reflectedParts, func(p string) bool { return strings.Contains(name, p) })
}

// asksForEcho reports whether r is a TRACE or TRACK, even through a method-override header.
// The server would send the request back.
func asksForEcho(r *http.Request) bool {
	h := r.Header
	methods := slices.Concat([]string{r.Method}, h["X-Http-Method-Override"], h["X-Http-Method"], h["X-Method-Override"])
	return slices.ContainsFunc(methods, func(m string) bool {
		return strings.EqualFold(m, "TRACE") || strings.EqualFold(m, "TRACK")
	})
}

// A substitution puts the values into one request.
type substitution struct {
	target Target
	masks  *masks

	values map[string]string
	count  int
	// overrides maps each value that was sent to the text that the guest wrote. The response
	// is masked with that text, since another command may have a different placeholder for
	// the same value.
	overrides map[string]string
}

func (s *substitution) apply(r *http.Request) error {
	if s.target.Resolve == nil || asksForEcho(r) {
		return nil
	}
	s.values, s.overrides = map[string]string{}, map[string]string{}
	for name, lines := range r.Header {
		if isReflectedHeader(name) {
			continue
		}
		for i, line := range lines {
			var err error
			if lines[i], err = s.line(r.Context(), line); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *substitution) line(ctx context.Context, line string) (string, error) {
	encoded, pair := basicCredentials(line)
	if !strings.Contains(pair, marker) {
		return s.replace(ctx, line)
	}
	replaced, err := s.replace(ctx, pair)
	if err != nil || replaced == pair {
		return line, err
	}
	sent := base64.StdEncoding.EncodeToString([]byte(replaced))
	s.overrides[sent] = encoded
	s.masks.addEncoding(s.values[placeholders.FindString(pair)], pattern{sent, encoded})
	return strings.TrimSuffix(line, encoded) + sent, nil
}

func (s *substitution) replace(ctx context.Context, text string) (string, error) {
	if !strings.Contains(text, marker) {
		return text, nil
	}
	var err error
	text = placeholders.ReplaceAllStringFunc(text, func(p string) (value string) {
		if err == nil {
			value, err = s.resolve(ctx, p)
		}
		return value
	})
	return text, err
}

func (s *substitution) resolve(ctx context.Context, p string) (string, error) {
	if s.count++; s.count > maxPlaceholders {
		return "", errTooMany
	}
	if value, ok := s.values[p]; ok {
		return value, nil
	}
	v, err := s.target.Resolve(ctx, Placeholder(p))
	if err != nil {
		return "", err
	}
	if v.IsZero() {
		return "", ErrUnknown
	}
	value := v.Reveal()
	s.values[p], s.overrides[value] = value, p
	s.masks.add(s.target.Host, value, p)
	return value, nil
}

// basicCredentials returns the base64 in a Basic header and the "user:password"
// in that, or nothing.
func basicCredentials(line string) (encoded, pair string) {
	scheme, encoded, _ := strings.Cut(line, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", ""
	}
	encoded = strings.TrimLeft(encoded, " ")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return "", ""
	}
	return encoded, string(decoded)
}

// soleToken is a token alone, after a scheme such as "Bearer", or as one parameter.
var soleToken = regexp.MustCompile(`^(?:[A-Za-z0-9-]{1,24} +)?(?:[A-Za-z0-9_.-]{1,64}=)?"?(` + placeholders.String() + `)"?$`)

// SolePlaceholder returns the placeholder that is the whole credential in a line
// of a header, if that is a header in which placeholders are replaced.
func SolePlaceholder(header, line string) (Placeholder, bool) {
	if isReflectedHeader(header) {
		return "", false
	}
	if _, pair := basicCredentials(line); pair != "" {
		user, password, _ := strings.Cut(pair, ":")
		// Many servers take a token as the user, and then ignore the password.
		const longestName = 20
		if line = password; password == "" || password == "x-oauth-basic" {
			line = user
		} else if len(user) > longestName && !strings.Contains(user, "@") {
			return "", false
		}
	}
	match := soleToken.FindStringSubmatch(line)
	if match == nil {
		return "", false
	}
	return Placeholder(match[1]), true
}
