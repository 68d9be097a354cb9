package ui

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
)

const address = "127.0.0.1:4000"

// A helper has one call in its log, and notes what it is asked.
type helper struct {
	api.HelperClient
	api.ViewerClient
	api.ProjectsClient
	asked     int
	update    *api.UpdatePolicyRequest
	exportEnd error
	projects  []*api.Project
	changes   *changes
}

var hostile = &api.Call{Host: "<b>x</b>", Package: "=1+1"}

// A stream has one message, and then ends.
type stream[T any] struct {
	grpc.ClientStream
	message *T
	end     error
}

func (s *stream[T]) Recv() (message *T, err error) {
	if message, s.message = s.message, nil; message == nil {
		return nil, s.end
	}
	return message, nil
}

func (h *helper) ListCalls(context.Context, *api.ListCallsRequest, ...grpc.CallOption) (*api.ListCallsResponse, error) {
	h.asked++
	return &api.ListCallsResponse{Calls: []*api.ListedCall{{Call: hostile}}}, nil
}

func (h *helper) SumCalls(context.Context, *api.SumCallsRequest, ...grpc.CallOption) (*api.SumCallsResponse, error) {
	h.asked++
	return &api.SumCallsResponse{}, nil
}

func (h *helper) GetPolicy(context.Context, *api.GetPolicyRequest, ...grpc.CallOption) (*api.Policy, error) {
	h.asked++
	return &api.Policy{}, nil
}

func (h *helper) UpdatePolicy(_ context.Context, req *api.UpdatePolicyRequest, _ ...grpc.CallOption) (*api.Policy, error) {
	h.asked, h.update = h.asked+1, req
	return &api.Policy{}, nil
}

func (h *helper) ExportCalls(context.Context, *api.ExportCallsRequest, ...grpc.CallOption) (api.Viewer_ExportCallsClient, error) {
	h.asked++
	return &stream[api.ExportCallsResponse]{message: &api.ExportCallsResponse{Calls: []*api.Call{hostile}}, end: h.exportEnd}, nil
}

func (h *helper) Watch(context.Context, *api.WatchRequest, ...grpc.CallOption) (api.Projects_WatchClient, error) {
	h.asked++
	return &stream[api.Overview]{message: &api.Overview{Version: "1", Projects: h.projects}, end: io.EOF}, nil
}

func (*helper) WatchCalls(context.Context, *api.WatchCallsRequest, ...grpc.CallOption) (api.Viewer_WatchCallsClient, error) {
	return &stream[api.WatchCallsResponse]{message: &api.WatchCallsResponse{}, end: io.EOF}, nil
}

type fixture struct {
	*Viewer
	helper        *helper
	token, ticket string
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	h := &helper{exportEnd: io.EOF, changes: &changes{}}
	v := New(&api.Client{HelperClient: h, ViewerClient: h, ProjectsClient: h, Changes: h.changes}, address)
	lasting, once, err := v.Links(Start{Project: "/my shop&co"}, [][]byte{[]byte("HOME=/home/a")})
	if err != nil {
		t.Fatal(err)
	}
	secret := func(link, name string) string {
		fragment, ok := strings.CutPrefix(link, "http://"+address+"/#")
		values, err := url.ParseQuery(fragment)
		if !ok || err != nil || len(values) != 2 || len(values.Get(name)) < 26 || values.Get("project") != "/my shop&co" {
			t.Fatalf("the link is %s", link)
		}
		return values.Get(name)
	}
	return fixture{v, h, secret(lasting, "token"), secret(once, "ticket")}
}

// ask sends what the page would, with the changes made to it.
func (r fixture) ask(route, body string, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	req := httptest.NewRequest(method, "http://"+address+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+r.token)
	req.Header.Set("Origin", "http://"+address)
	for _, change := range changes {
		change(req)
	}
	answer := httptest.NewRecorder()
	r.ServeHTTP(answer, req)
	return answer
}

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

func bearing(secret string) func(*http.Request) { return header("Authorization", "Bearer "+secret) }

func TestOnlyThePageWithItsTokenIsAnswered(t *testing.T) {
	r := newFixture(t)
	r.helper.projects = []*api.Project{{}} // which an empty request names
	for _, name := range []string{"calls", "sums", "policy", "update-policy", "export", "events"} {
		r.helper.asked = 0
		for fault, change := range map[string]func(*http.Request){
			"no token":         func(req *http.Request) { req.Header.Del("Authorization") },
			"an empty token":   bearing(""),
			"a part of it":     bearing(r.token[:25]),
			"another viewer's": bearing(newFixture(t).token),
			"a ticket":         bearing(r.ticket),
			"a cookie or a query": func(req *http.Request) {
				req.Header, req.URL.RawQuery = http.Header{"Cookie": {"token=" + r.token}}, "token="+r.token
			},
			"another host":   func(req *http.Request) { req.Host = "rebound.example.test:4000" },
			"another port":   header("Origin", "http://127.0.0.1:5173"),
			"a null origin":  header("Origin", "null"),
			"another method": func(req *http.Request) { req.Method = http.MethodOptions },
		} {
			answer := r.ask("POST /api/"+name, "{}", change)
			if answer.Code < 400 || r.helper.asked != 0 || answer.Header().Get("Fend-Proof") != "" {
				t.Errorf("%s with %s: status %d, after %d calls of the helper", name, fault, answer.Code, r.helper.asked)
			}
		}
		if answer := r.ask("POST /api/"+name, "{}"); answer.Code != http.StatusOK || r.helper.asked == 0 {
			t.Errorf("%s: status %d: %s", name, answer.Code, answer.Body)
		}
	}
}

func TestEveryAnswerIsConfined(t *testing.T) {
	r := newFixture(t)
	for _, route := range []string{"GET /", "GET /main.js", "GET /absent", "GET /..%2fui.go", "POST /api/calls", "OPTIONS /api/calls"} {
		got := r.ask(route, "{}").Header()
		for _, part := range []string{"default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"} {
			if policy := got.Get("Content-Security-Policy"); !strings.Contains(policy, part) || strings.Contains(policy, "unsafe") {
				t.Errorf("%s: the policy is %q", route, policy)
			}
		}
		if got.Get("Set-Cookie")+got.Get("Access-Control-Allow-Origin") != "" || got.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: %v", route, got)
		}
	}
}

func TestThePageIsPublicAndSelfContained(t *testing.T) {
	r := newFixture(t)
	files, err := fs.ReadDir(page, "page")
	if err != nil {
		t.Fatal(err)
	}
	outside := regexp.MustCompile(`(?i)(src|href|from|url)[=( ]+["']?(https?:)?//`)
	for _, file := range files {
		answer := r.ask("GET /"+file.Name(), "", bearing(""))
		if answer.Code != http.StatusOK || answer.Header().Get("Content-Type") == "" || outside.Match(answer.Body.Bytes()) {
			t.Errorf("%s: status %d, %v, or an outside asset", file.Name(), answer.Code, answer.Header())
		}
	}
}

func TestATicketGivesTheTokenOnceAndSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, late := newFixture(t), newFixture(t)
		for _, want := range []bool{true, false} {
			if answer := r.ask("POST /api/token", "", bearing(r.ticket)); (answer.Body.String() == r.token) != want {
				t.Errorf("got %s, where the token is wanted: %v", answer.Body, want)
			}
		}
		time.Sleep(ticketLife)
		if answer := late.ask("POST /api/token", "", bearing(late.ticket)); answer.Code != http.StatusUnauthorized {
			t.Errorf("an old ticket got %s", answer.Body)
		}
	})
}

func TestOnlyTheTokenGetsATicketForANewTab(t *testing.T) {
	r := newFixture(t)
	for _, change := range []func(*http.Request){bearing(""), bearing(r.ticket), header("Origin", "http://127.0.0.1:5173")} {
		if answer := r.ask("POST /api/ticket", "{}", change); answer.Code < 400 {
			t.Errorf("got %s", answer.Body)
		}
	}
	ticket := r.ask("POST /api/ticket", "{}").Body.String()
	if answer := r.ask("POST /api/token", "", bearing(ticket)); answer.Body.String() != r.token || ticket == r.token {
		t.Errorf("the ticket %s got %s", ticket, answer.Body)
	}
}

func TestThePageChoosesOnlyTheProject(t *testing.T) {
	r := newFixture(t)
	r.helper.projects = []*api.Project{{Sandbox: &api.Sandbox{Project: "/shop"}}}
	for _, dir := range []string{"", "/", "/shop/src", "/shop/../etc"} {
		if r.ask("POST /api/update-policy", `{"caller": {"dir": "`+dir+`"}, "allow": ["a.test"]}`); r.helper.update != nil {
			t.Fatalf("the helper got %v", r.helper.update)
		}
	}
	r.ask("POST /api/update-policy", `{"caller": {"dir": "/shop", "environ": ["QT1i"], "version": "9"}, "allow": ["a.test"]}`)
	if c := r.helper.update.GetCaller(); c.GetDir() != "/shop" || !c.GetHere() || c.GetVersion() != "" || string(c.GetEnviron()[0]) != "HOME=/home/a" {
		t.Errorf("the helper got %v", r.helper.update)
	}
}

func TestBadBodiesAreRefused(t *testing.T) {
	r := newFixture(t)
	for _, body := range []string{"", "{", `{"absent": 1}`, `{"from": "` + strings.Repeat("0", maxBody) + `"}`} {
		if answer := r.ask("POST /api/calls", body); answer.Code != http.StatusBadRequest || r.helper.asked != 0 {
			t.Errorf("%.20q: status %d", body, answer.Code)
		}
	}
}

func TestEventsAreLinesOfJSON(t *testing.T) {
	got := strings.ReplaceAll(newFixture(t).ask("POST /api/events", "{}").Body.String(), " ", "")
	if !strings.Contains(got, `{"calls":{}}`+"\n") || !strings.Contains(got, `{"overview":{"version":"1","projects":[]}}`+"\n") {
		t.Errorf("got %s", got)
	}
}

func TestAnExportKeepsNamesTextAndIsWholeOrBroken(t *testing.T) {
	r := newFixture(t)
	for format, want := range map[string]string{"csv": ",'=1+1,,<b>x</b>,", "json": `"package":"=1+1"`} {
		if got := r.ask("POST /api/export?format="+format, "{}").Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", format, got)
		}
	}
	r.helper.exportEnd = errors.New("the log is damaged")
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, http.ErrAbortHandler) {
			t.Errorf("a failed export ended with %v", err)
		}
	}()
	r.ask("POST /api/export", "{}")
}
