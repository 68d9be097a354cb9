package ui

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

// relayKnown is [relay] for a call that accepts any folder as a project. That suits a shell, but the
// page may name only a project that fend already knows.
func relayKnown[T any, Request interface {
	*T
	proto.Message
	GetCaller() *api.Caller
}, Response proto.Message](v *Viewer, call func(context.Context, Request, ...grpc.CallOption) (Response, error), complete func(Request)) http.HandlerFunc {
	return relay(func(ctx context.Context, req Request, _ ...grpc.CallOption) (none Response, _ error) {
		if err := v.checkKnown(ctx, req.GetCaller().GetDir()); err != nil {
			return none, err
		}
		return call(ctx, req)
	}, complete)
}

func (v *Viewer) checkKnown(ctx context.Context, root string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	overviews, err := v.helper.Watch(ctx, &api.WatchRequest{Caller: v.caller("")})
	if err != nil {
		return err
	}
	overview, err := overviews.Recv()
	if err == nil && !slices.ContainsFunc(overview.GetProjects(), func(p *api.Project) bool { return p.GetSandbox().GetProject() == root }) {
		return hint.Wrap(fmt.Errorf("%.200q is not a project that fend knows", root), "run a command in it first")
	}
	return err
}
