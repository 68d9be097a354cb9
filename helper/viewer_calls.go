package helper

import (
	"context"
	"fmt"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/network/calllog"
)

// pageLength is how many calls or groups one response has.
const pageLength = 100

func parseFilter(from *api.CallFilter) (calllog.Filter, error) {
	f := calllog.Filter{
		Project: from.GetProject(), Host: from.GetHost(), Package: from.GetPackage(),
		AllowedOnly: from.GetVerdict() == verdictAllowed, BlockedOnly: from.GetVerdict() == verdictBlocked,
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

func (v *viewerService) ListCalls(ctx context.Context, req *api.ListCallsRequest) (*api.ListCallsResponse, error) {
	filter, err := parseFilter(req.GetFilter())
	if err != nil {
		return nil, err
	}
	page, next, err := v.calls.Page(ctx, filter, req.GetFrom(), pageLength)
	if err != nil {
		return nil, err
	}
	response, standing := &api.ListCallsResponse{Next: next}, v.standings(req.GetCaller())
	for _, e := range page {
		response.Calls = append(response.Calls, &api.ListedCall{
			Id: e.Cursor, Call: callRow(e.Call), First: e.First, Standing: standing(e.Project, e.Host, endpoint{e.Address, e.Port}),
		})
	}
	return response, nil
}

func (v *viewerService) ExportCalls(req *api.ExportCallsRequest, stream api.Viewer_ExportCallsServer) error {
	filter, err := parseFilter(req.GetFilter())
	if err != nil {
		return err
	}
	var batch []*api.Call
	err = v.calls.Each(stream.Context(), filter, func(c calllog.Call) error {
		if batch = append(batch, callRow(c)); len(batch) < pageLength {
			return nil
		}
		full := &api.ExportCallsResponse{Calls: batch}
		batch = nil
		return stream.Send(full)
	})
	if err != nil || batch == nil {
		return err
	}
	return stream.Send(&api.ExportCallsResponse{Calls: batch})
}

func (v *viewerService) WatchCalls(_ *api.WatchCallsRequest, stream api.Viewer_WatchCallsServer) error {
	ctx, cancel := v.untilStopping(stream.Context())
	defer cancel()
	logged, stop := v.calls.Watch()
	defer stop()
	for ctx.Err() == nil {
		changed := v.news.next() // as when a rule does, and with it a standing
		if err := stream.Send(&api.WatchCallsResponse{}); err != nil {
			return err
		}
		time.Sleep(overviewPace)
		select {
		case <-logged:
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
