package ui

import (
	"context"
	"net/http"
	"testing"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
)

// changes notes the requests that reach it.
type changes struct {
	api.ChangesClient
	got []*api.ChangesRequest
}

func (c *changes) Apply(_ context.Context, req *api.ChangesRequest, _ ...grpc.CallOption) (*api.ChangesResult, error) {
	c.got = append(c.got, req)
	return &api.ChangesResult{}, nil
}

func (c *changes) Discard(ctx context.Context, req *api.ChangesRequest, _ ...grpc.CallOption) (*api.ChangesResult, error) {
	return c.Apply(ctx, req)
}

func (c *changes) Undo(ctx context.Context, req *api.ChangesRequest, _ ...grpc.CallOption) (*api.ChangesResult, error) {
	return c.Apply(ctx, req)
}

func TestThePageActsOnlyOnWhatItNames(t *testing.T) {
	const whole, some = `{"caller": {"dir": "/shop"}, "id": "k3xq", "digest": "d"}`, `{"caller": {"dir": "/shop"}, "id": "k3xq", "digest": "d", "entries": [1]}`
	for name, bodies := range map[string][2]string{"apply": {some, whole}, "discard": {some, whole}, "undo": {whole, some}} {
		r := newFixture(t)
		for _, body := range []string{
			bodies[1], `{}`, `{"id": "k3xq"}`, `{"digest": "d"}`, `{"id": "k3xq", "entries": [1]}`, `{"digest": "d", "entries": [1]}`,
			`{"id": "k3xq", "digest": "d", "paths": ["Lg=="]}`,
		} {
			if answer := r.ask("POST /api/"+name, body); answer.Code == http.StatusOK {
				t.Errorf("%s took %s", name, body)
			}
		}
		if answer := r.ask("POST /api/"+name, bodies[0], bearing("")); answer.Code != http.StatusUnauthorized {
			t.Errorf("%s with no token: status %d", name, answer.Code)
		}
		r.ask("POST /api/"+name, bodies[0])
		if got := r.helper.changes.got; len(got) != 1 || !got[0].GetCaller().GetHere() || got[0].GetCaller().GetDir() != "/shop" {
			t.Errorf("%s: the helper got %v", name, got)
		}
	}
}
