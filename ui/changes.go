package ui

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
)

type changesMethod func(context.Context, *api.ChangesRequest, ...grpc.CallOption) (*api.ChangesResult, error)

// relayReviewed relays Apply, Discard or Undo. In the API, an empty field means the newest command,
// all of its files, or no review. The page may rely on none of those defaults.
func (v *Viewer) relayReviewed(call changesMethod, byEntry bool) http.HandlerFunc {
	reviewed := func(ctx context.Context, req *api.ChangesRequest, _ ...grpc.CallOption) (*api.ChangesResult, error) {
		if req.GetId() == "" || req.GetDigest() == "" || len(req.GetPaths()) > 0 || byEntry != (len(req.GetEntries()) > 0) {
			return nil, errors.New("the request does not name the changes that were reviewed")
		}
		return call(ctx, req)
	}
	return relay(reviewed, func(req *api.ChangesRequest) { req.Caller = v.caller(req.GetCaller().GetDir()) })
}
