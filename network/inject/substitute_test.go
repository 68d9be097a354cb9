package inject

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

func TestPlaceholdersAreReplacedInHeadersAlone(t *testing.T) {
	eachProtocol(t, func(t *testing.T, start func(http.HandlerFunc) *rig) {
		var bodies list[string]
		g := start(func(_ http.ResponseWriter, r *http.Request) { bodies.add(string(must(io.ReadAll(r.Body)))) })
		p, resolve := g.placeholder, g.target.Resolve
		var asked atomic.Int32
		g.target.Resolve = func(ctx context.Context, p Placeholder) (Value, error) {
			asked.Add(1)
			return resolve(ctx, p)
		}
		r := g.authorized("POST", "/"+p+"?k="+p, strings.NewReader(p), "X-Api-Key", p, "X-Custom", "a="+p+";b="+p)
		exposed := []string{"Origin", "Referer", "Range", "Content-Type", "User-Agent", "X-Request-Id", "X-Amz-Meta-Note", "If-Match", "Idempotency-Key"}
		for _, name := range exposed {
			r.Header.Set(name, p)
		}
		g.do(r).expect(t, 200)

		got := g.last()
		equal(t, "Authorization", got.Header.Get("Authorization"), "Bearer "+secret)
		equal(t, "X-Api-Key", got.Header.Get("X-Api-Key"), secret)
		equal(t, "X-Custom", got.Header.Get("X-Custom"), "a="+secret+";b="+secret)
		for _, name := range exposed {
			equal(t, name, got.Header.Get(name), p)
		}
		equal(t, "URI", got.RequestURI, "/"+p+"?k="+p)
		equal(t, "body", bodies.all()[0], p)
		equal(t, "lookups", asked.Load(), 1)
	})
}

func TestBasicCredentialsAreReplaced(t *testing.T) {
	g := newRig(t, false, false, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) })
	for _, pair := range [][2]string{{"ada", g.placeholder}, {g.placeholder, ""}, {"ada", "her own"}} {
		r := g.request("GET", site, nil)
		r.SetBasicAuth(pair[0], pair[1])
		equal(t, "echo", g.do(r).text, r.Header.Get("Authorization"))
		user, password, _ := g.last().BasicAuth()
		equal(t, "credentials", user+":"+password, strings.ReplaceAll(pair[0]+":"+pair[1], g.placeholder, secret))
	}
}

func TestTraceNeverCarriesAValue(t *testing.T) {
	g := newRig(t, false, false, answerOK)
	for _, r := range []*http.Request{
		g.authorized("TRACE", "/", nil), g.authorized("track", "/", nil), g.authorized("POST", "/", nil, "X-HTTP-Method-Override", "trace"),
	} {
		g.do(r).expect(t, 200)
		equal(t, r.Method, g.last().Header.Get("Authorization"), "Bearer "+g.placeholder)
	}
}

func TestPlainHTTPNeverCarriesAValue(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%x", r.Header.Get("Authorization"))
	}))
	defer server.Close()
	g := newRig(t, false, false, answerOK)
	g.target.Plain, g.target.Port, g.target.Dial = true, 80, g.dialer(server)
	g.target.Middleware = authorizing("Bearer " + secret)
	res := g.do(g.request("GET", "http://"+host, nil, "Authorization", g.placeholder))
	equal(t, "what the server got", res.text, fmt.Sprintf("%x", g.placeholder))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func authorizing(header string) Middleware {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			return next.RoundTrip(ForArchive(WithAuthorization(r, must(NewValue(header)))))
		})
	}
}

func TestARefusalIsExplainedAndNothingIsSent(t *testing.T) {
	for _, refusal := range []error{ErrUnknown, ErrDead, ErrNotBound, ErrDenied} {
		g := newRig(t, false, false, answerOK)
		g.target.Resolve = func(context.Context, Placeholder) (Value, error) {
			return Value{}, fmt.Errorf("secret API_KEY: %w", refusal)
		}
		g.do(g.authorized("POST", "/", bytes.NewReader(make([]byte, 1<<20)))).
			expect(t, 403, host, "secret API_KEY: "+refusal.Error(), "\nhint: "+hint.Of(refusal))
		equal(t, "connections", g.dials.Load(), 0)
	}
}

func TestAPlaceholderDiesOnAnOpenConnection(t *testing.T) {
	g := newRig(t, true, true, answerOK)
	var dead atomic.Bool
	g.target.Resolve = func(context.Context, Placeholder) (Value, error) {
		if dead.Load() {
			return Value{}, ErrDead
		}
		return NewValue(secret)
	}
	transport := g.transport()
	doWith(t, transport, g.authorized("GET", "/", nil)).expect(t, 200)
	dead.Store(true)
	doWith(t, transport, g.authorized("GET", "/", nil)).expect(t, 403)
}

func TestPlaceholdersInARequestAreBounded(t *testing.T) {
	g := newRig(t, false, false, answerOK)
	g.do(g.request("GET", site, nil, "X-Keys", strings.Repeat(g.placeholder, maxPlaceholders+1))).expect(t, 403, "more than")
	g.do(g.request("GET", site, nil, "X-Keys", strings.Repeat(g.placeholder, maxPlaceholders))).expect(t, 200)
}

func TestAPlaceholderKeepsOnlyAPublicPrefix(t *testing.T) {
	for value, prefix := range map[string]string{"sk-ant-oat01-abc": "sk-ant-oat01-", "sk-ant-x": "sk-ant-", "ghp_abc": "ghp_", "private-part-abc": ""} {
		p := string(NewPlaceholderLike(must(NewValue(value))))
		equal(t, "start", p[:len(p)-32], prefix+marker)
		equal(t, "IsPlaceholder", IsPlaceholder(p), true)
		equal(t, "IsPlaceholder with more", IsPlaceholder("x"+p) || IsPlaceholder(p+"0"), false)

		g := newRig(t, false, false, answerOK)
		g.placeholder = p
		g.do(g.authorized("GET", "/", nil)).expect(t, 200)
		equal(t, "Authorization", g.last().Header.Get("Authorization"), "Bearer "+secret)
	}
	if first, second := NewPlaceholder(), NewPlaceholder(); first == second {
		t.Error("two placeholders are alike")
	}
}

func TestAValueRedactsItself(t *testing.T) {
	v := must(NewValue("hunter2"))
	holder := struct{ Shown, hidden Value }{v, v}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		fmt.Fprintf(&out, verb+verb+verb, v, &v, holder)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("use", "value", v, "holder", holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("use", "value", v, "holder", holder)
	out.Write(must(json.Marshal(holder)))
	if text := out.String(); strings.Contains(text, "hunter2") || strings.Contains(text, "68756e") || !strings.Contains(text, redacted) {
		t.Error(text)
	}
	equal(t, "Reveal", v.Reveal(), "hunter2")
}

func TestValuesThatAHeaderCannotCarryAreRefused(t *testing.T) {
	for text, problem := range map[string]string{
		"": "empty", "hunter2\n": "line break", "hunter2\r\nX: y": "line break", "hunter2\x00": "control", "hunter2\ta": "control",
		"hunter2\u0085a": "control", "hunter2\xff": "UTF-8", "hunter2 ": "space", strings.Repeat("hunter2", MaxValueSize): "longer",
	} {
		v, err := NewValue(text)
		if err == nil || !v.IsZero() || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "hunter2") || hint.Of(err) == "" {
			t.Errorf("NewValue(%.20q) = %v, want %q", text, err, problem)
		}
	}
}
