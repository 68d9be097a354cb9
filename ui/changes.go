package ui

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
)

type changesMethod func(context.Context, *api.ChangesRequest, ...grpc.CallOption) (*api.ChangesResult, error)

// settle relays Apply, Discard or Undo. The API takes an empty field for the newest
// command, for all its files, or for no review. The page must name each.
func (v *Viewer) settle(call changesMethod, byEntry bool) http.HandlerFunc {
	reviewed := func(ctx context.Context, req *api.ChangesRequest, _ ...grpc.CallOption) (*api.ChangesResult, error) {
		if req.GetId() == "" || req.GetDigest() == "" || len(req.GetPaths()) > 0 || byEntry != (len(req.GetEntries()) > 0) {
			return nil, errors.New("the request does not name the changes that were reviewed")
		}
		return call(ctx, req)
	}
	return relay(reviewed, func(req *api.ChangesRequest) { req.Caller = v.caller(req.GetCaller().GetDir()) })
}
