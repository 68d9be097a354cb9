package activity

import (
	"context"
	"fmt"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/network/calllog"
)

// pageLength is how many calls or groups one response has.
const pageLength = 100

func parseFilter(from *api.CallFilter) (calllog.Filter, error) {
	f := calllog.Filter{
		Project: from.GetProject(), Host: from.GetHost(), Package: from.GetPackage(),
		AllowedOnly: from.GetVerdict() == policy.Allowed, BlockedOnly: from.GetVerdict() == policy.Blocked,
	}
	if from.GetVerdict() != "" && !f.AllowedOnly && !f.BlockedOnly {
		return f, hint.Wrap(fmt.Errorf("unknown verdict %.40q", from.GetVerdict()), "use allowed or blocked")
	}
	if from.GetSince() > 0 {
		f.Since = time.Unix(0, from.GetSince())
	}
	if from.GetUntil() > 0 {
		f.Until = time.Unix(0, from.GetUntil())
	}
	return f, nil
}

// ListCalls returns a page of calls, newest first.
func (s *Service) ListCalls(ctx context.Context, req *api.ListCallsRequest) (*api.ListCallsResponse, error) {
	filter, err := parseFilter(req.GetFilter())
	if err != nil {
		return nil, err
	}
	page, next, err := s.Calls.Page(ctx, filter, req.GetFrom(), pageLength)
	if err != nil {
		return nil, err
	}
	response, standing := &api.ListCallsResponse{Next: next}, s.Policy.Standings(req.GetCaller())
	for _, e := range page {
		response.Calls = append(response.Calls, &api.ListedCall{
			Id: e.Cursor, Call: callRow(e.Call), First: e.First, Standing: standing(e.Project, e.Host, policy.Endpoint{Address: e.Address, Port: e.Port}),
		})
	}
	return response, nil
}

// ExportCalls sends every selected call, oldest first.
func (s *Service) ExportCalls(ctx context.Context, req *api.ExportCallsRequest, send func(*api.ExportCallsResponse) error) error {
	filter, err := parseFilter(req.GetFilter())
	if err != nil {
		return err
	}
	var batch []*api.Call
	err = s.Calls.Each(ctx, filter, func(c calllog.Call) error {
		if batch = append(batch, callRow(c)); len(batch) < pageLength {
			return nil
		}
		full := &api.ExportCallsResponse{Calls: batch}
		batch = nil
		return send(full)
	})
	if err != nil || batch == nil {
		return err
	}
	return send(&api.ExportCallsResponse{Calls: batch})
}
