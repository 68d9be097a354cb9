// Package ui is the log viewer: an HTTP handler, and the page that it serves. It
// is a thin client of the helper's API. Start at [New].
//
// Its neighbours on loopback are dev servers that run untrusted code. So only
// the page's own files are public, and all else needs a token (see guard.go).
package ui

import (
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/reach"
)

// maxBody bounds a request.
const maxBody = 64 << 10

//go:embed page
var page embed.FS

// contentTypes replaces the system's MIME list, which Go would use and which may name types that a
// browser refuses.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// A Viewer is the handler of one address.
type Viewer struct {
	helper  *api.Client
	guard   *guard
	routes  *http.ServeMux
	environ atomic.Pointer[[][]byte]
}

// New returns the viewer for a listener at address, which is 127.0.0.1:PORT.
func New(helper *api.Client, address string) *Viewer {
	v := &Viewer{helper: helper, guard: newGuard(address), routes: http.NewServeMux()}
	v.environ.Store(new([][]byte))
	v.routes.HandleFunc("GET /{$}", servePage)
	v.routes.HandleFunc("GET /{file}", servePage)
	v.routes.HandleFunc("POST /api/token", v.guard.redeem)
	for name, handler := range map[string]http.HandlerFunc{
		"events": v.events,
		"ticket": func(w http.ResponseWriter, _ *http.Request) { writeSecret(w, v.guard.issueTicket()) },
		"export": v.export,
		"calls": relay(helper.ListCalls, func(req *api.ListCallsRequest) {
			req.Caller = v.caller("")
		}),
		"sums": relay(helper.SumCalls, func(req *api.SumCallsRequest) {
			req.Caller = v.caller("")
		}),
		"commands": relay(helper.ListCommands, func(*api.ListCommandsRequest) {}),
		"review": relay(helper.Changes.Review, func(req *api.ReviewRequest) {
			req.Caller = v.caller(req.GetCaller().GetDir())
		}),
		"apply":   v.relayReviewed(helper.Changes.Apply, true),
		"discard": v.relayReviewed(helper.Changes.Discard, true),
		"undo":    v.relayReviewed(helper.Changes.Undo, false),
		"policy": relayKnown(v, helper.GetPolicy, func(req *api.GetPolicyRequest) {
			req.Caller = v.caller(req.GetCaller().GetDir())
		}),
		"update-policy": relayKnown(v, helper.UpdatePolicy, func(req *api.UpdatePolicyRequest) {
			req.Caller = v.caller(req.GetCaller().GetDir())
		}),
	} {
		v.routes.HandleFunc("POST /api/"+name, v.guard.withToken(handler))
	}
	return v
}

func (v *Viewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if v.guard.admits(w, r) {
		v.routes.ServeHTTP(w, r)
	}
}

// caller builds the Caller of a request. Only the project comes from the page.
func (v *Viewer) caller(project string) *api.Caller {
	return &api.Caller{Dir: project, Here: true, Environ: *v.environ.Load()}
}

func servePage(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	if name == "" {
		name = "index.html"
	}
	content, err := fs.ReadFile(page, "page/"+name)
	if err != nil {
		fail(w, http.StatusNotFound, "there is no such page", "")
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(content) // a browser that has left needs no answer
}

// relay decodes a JSON request, lets complete fill in the rest, and calls the API with it.
func relay[T any, Request interface {
	*T
	proto.Message
}, Response proto.Message](call func(context.Context, Request, ...grpc.CallOption) (Response, error), complete func(Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := Request(new(T))
		if !readBody(w, r, req) {
			return
		}
		complete(req)
		response, err := call(r.Context(), req)
		var body []byte
		if err == nil {
			body, err = toJSON.Marshal(response)
		}
		if err != nil && projectIsGone(req) {
			fail(w, http.StatusGone, "the project's folder is gone", "its calls stay in the log")
			return
		}
		if err != nil {
			failCall(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // as above
	}
}

// projectIsGone reports whether the request's project folder no longer exists. The helper's error for
// that speaks of a shell's current folder, which would confuse on the page.
func projectIsGone(req proto.Message) bool {
	about, ok := req.(interface{ GetCaller() *api.Caller })
	if !ok || about.GetCaller().GetDir() == "" {
		return false
	}
	_, err := os.Stat(about.GetCaller().GetDir())
	return errors.Is(err, fs.ErrNotExist)
}

// toJSON includes zero values, so that the page needs no defaults, except for absent messages.
var toJSON = protojson.MarshalOptions{EmitDefaultValues: true}

// readBody answers the request itself if it reports false.
func readBody(w http.ResponseWriter, r *http.Request, into proto.Message) bool {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err == nil {
		err = protojson.Unmarshal(body, into)
	}
	if err != nil {
		fail(w, http.StatusBadRequest, "the request cannot be read: "+err.Error(), "")
	}
	return err == nil
}

func failCall(w http.ResponseWriter, err error) {
	err = reach.Explain(err)
	fail(w, http.StatusUnprocessableEntity, err.Error(), hint.Of(err))
}

// fail answers with a Notice.
func fail(w http.ResponseWriter, status int, cause, remedy string) {
	body, _ := toJSON.Marshal(&api.Notice{Text: cause, Hint: remedy}) // the status alone says enough
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
