package activity

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/project"
)

// Log sends the rows of `fend log`, oldest first.
func (s *Service) Log(ctx context.Context, req *api.LogRequest, send func(*api.LogResponse) error) error {
	query, err := s.logQuery(req)
	if err != nil {
		return err
	}
	if trouble, found := s.Calls.Trouble(); found {
		if err := send(&api.LogResponse{Response: &api.LogResponse_Notice{Notice: wire.Notice(trouble)}}); err != nil {
			return err
		}
	}
	calls, commands := s.Calls.Calls, s.Calls.Commands
	if req.GetFollow() {
		calls, commands = s.Calls.Follow, s.Calls.FollowCommands
	}
	if req.GetCommands() {
		return commands(ctx, query, func(row calllog.Command) error {
			return send(&api.LogResponse{Response: &api.LogResponse_Command{Command: Message(row)}})
		})
	}
	return calls(ctx, query, func(row calllog.Call) error {
		return send(&api.LogResponse{Response: &api.LogResponse_Call{Call: callRow(row)}})
	})
}

func (s *Service) logQuery(req *api.LogRequest) (calllog.Query, error) {
	query := calllog.Query{BlockedOnly: req.GetBlocked(), Tail: int(req.GetTail())}
	if req.GetSince() != 0 {
		query.Since = time.Unix(0, req.GetSince())
	}
	if req.GetHost() != "" {
		name, wildcard := strings.CutPrefix(req.GetHost(), "*.")
		call, err := netpolicy.NewCall(name, 0)
		if err != nil {
			return query, hint.Wrap(fmt.Errorf("--host: %w", err), "give a name, *.name or an address, with no port")
		}
		if query.Host = call.Target(); wildcard {
			query.Host = "*." + query.Host
		}
	}
	c, err := s.Callers.Find(req.GetCaller())
	if !req.GetAll() {
		if errors.Is(err, project.ErrNone) {
			return query, hint.Wrap(err, "go into a project, or add --all for every project's log")
		}
		if err != nil {
			return query, err
		}
		query.Project = c.Root
	}
	return query, nil
}

func callRow(row calllog.Call) *api.Call {
	return &api.Call{
		Time: row.Time.UnixNano(), Project: row.Project, Command: row.Command, Process: row.Process, Package: row.Package,
		Protocol: row.Protocol, Host: row.Host, Address: row.Address, Port: uint32(row.Port),
		Verdict: policy.VerdictWord(row.Blocked), Rule: row.Rule, BytesSent: row.BytesSent, BytesReceived: row.BytesReceived,
		DurationMs: row.Duration.Milliseconds(), Count: int64(max(row.Count, 1)), Secret: row.Secret,
	}
}
