package activity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/project"
)

const (
	// newFor is how long after its first call a host counts as new.
	newFor = 24 * time.Hour
	// shownPeers is how many packages are named beside a host, and how many hosts beside a package.
	shownPeers = 3
)

// groupOrders gives what groups are sorted by, greatest first. Ties go by name.
var groupOrders = map[string]func(*api.CallGroup) int64{
	"last": (*api.CallGroup).GetLast, "first": (*api.CallGroup).GetFirst, "name": func(*api.CallGroup) int64 { return 0 },
	"allowed": (*api.CallGroup).GetAllowed, "blocked": (*api.CallGroup).GetBlocked,
	"sent": (*api.CallGroup).GetBytesSent, "received": (*api.CallGroup).GetBytesReceived,
}

// SumCalls counts calls over time, and by host or by package.
func (s *Service) SumCalls(ctx context.Context, req *api.SumCallsRequest) (*api.SumCallsResponse, error) {
	filter, err := parseFilter(req.GetFilter())
	if err != nil {
		return nil, err
	}
	order := groupOrders[cmp.Or(req.GetOrder(), "last")]
	if order == nil || !slices.Contains([]string{"", "host", "package"}, req.GetGroupBy()) {
		return nil, hint.Wrap(fmt.Errorf("cannot group by %.40q in the order %.40q", req.GetGroupBy(), req.GetOrder()),
			"group by host or package, in the order %s", strings.Join(slices.Sorted(maps.Keys(groupOrders)), ", "))
	}
	sum, err := s.Calls.Sum(ctx, filter, zoneOf(req))
	if err != nil {
		return nil, err
	}
	response := &api.SumCallsResponse{Start: sum.Edges[0].UnixNano(), Step: int64(sum.Step)}
	for i, bar := range sum.Bars {
		response.Bars = append(response.Bars, &api.CallBar{
			Allowed: bar.Allowed, Blocked: bar.Blocked, Since: sum.Edges[i].UnixNano(), Until: sum.Edges[i+1].UnixNano(),
		})
	}
	now := time.Now()
	response.Hosts, response.NewHosts = countHosts(sum.Totals, now)
	if byHost := req.GetGroupBy() == "host"; req.GetGroupBy() != "" {
		groups := groupTotals(sum.Totals, byHost)
		slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(order(b.sum), order(a.sum)) })
		response.GroupCount = uint32(len(groups))
		groups = groups[min(int(req.GetSkip()), len(groups)):]
		standing := s.Policy.Standings(req.GetCaller())
		for _, g := range groups[:min(len(groups), pageLength)] {
			if g.describe(byHost, now); byHost && len(g.sum.GetProjects()) == 1 {
				g.sum.Standing = standing(g.sum.GetProjects()[0], g.sum.GetName(), g.endpoints()...)
			}
			response.Groups = append(response.Groups, g.sum)
		}
	}
	if trouble, found := s.Calls.Trouble(); found {
		response.Notices = append(response.Notices, wire.Notice(trouble))
	}
	if sum.Partial {
		response.Notices = append(response.Notices, wire.Notice(facts.LogSumsPartial{Others: calllog.OtherHosts}))
	}
	response.Projects, err = s.Calls.Projects()
	for _, root := range append(slices.Clip(response.GetProjects()), filter.Project) {
		if project.IsGone(root) && !slices.Contains(response.GetGoneProjects(), root) {
			response.GoneProjects = append(response.GoneProjects, root)
		}
	}
	return response, err
}

func zoneOf(req *api.SumCallsRequest) *time.Location {
	if zone, err := time.LoadLocation(req.GetTimeZone()); err == nil && req.GetTimeZone() != "" {
		return zone
	}
	return time.FixedZone("", int(req.GetUtcOffset()))
}

// countHosts counts a host as new if it is new to any of the projects.
func countHosts(totals []calllog.Total, now time.Time) (all, fresh uint32) {
	isNew := map[string]bool{}
	for _, t := range totals {
		if t.Host != calllog.OtherHosts {
			isNew[t.Host] = isNew[t.Host] || now.Sub(t.First) < newFor
		}
	}
	for _, yes := range isNew {
		if yes {
			fresh++
		}
	}
	return uint32(len(isNew)), fresh
}

// A group is the totals of one host or one package.
type group struct {
	sum    *api.CallGroup
	totals []calllog.Total
}

func nameOf(t calllog.Total, host bool) string {
	if host {
		return t.Host
	}
	return t.Package
}

// groupTotals returns the groups by name, with all that they can be sorted by.
func groupTotals(totals []calllog.Total, byHost bool) (groups []group) {
	slices.SortFunc(totals, func(a, b calllog.Total) int { return strings.Compare(nameOf(a, byHost), nameOf(b, byHost)) })
	for len(totals) > 0 {
		sum, n := &api.CallGroup{Name: nameOf(totals[0], byHost), First: totals[0].First.UnixNano()}, 0
		for ; n < len(totals) && nameOf(totals[n], byHost) == sum.GetName(); n++ {
			t := totals[n]
			if t.Blocked {
				sum.Blocked += t.Count
			} else {
				sum.Allowed += t.Count
			}
			sum.BytesSent += t.BytesSent
			sum.BytesReceived += t.BytesReceived
			sum.First, sum.Last = min(sum.GetFirst(), t.First.UnixNano()), max(sum.GetLast(), t.Last.UnixNano())
		}
		groups, totals = append(groups, group{sum, totals[:n]}), totals[n:]
	}
	return groups
}

// endpoints returns where the group's calls went, the latest first.
func (g group) endpoints() (called []policy.Endpoint) {
	slices.SortFunc(g.totals, func(a, b calllog.Total) int { return b.Last.Compare(a.Last) })
	for _, t := range g.totals {
		called = append(called, policy.Endpoint{Address: t.Address, Port: t.Port})
	}
	return called
}

// describe fills in what only the groups that are shown need.
func (g group) describe(byHost bool, now time.Time) {
	peers, projects := map[string]bool{}, map[string]bool{}
	for _, t := range g.totals {
		peers[nameOf(t, !byHost)], projects[t.Project] = true, true
	}
	delete(peers, "")
	g.sum.Peers, g.sum.PeerCount = slices.Sorted(maps.Keys(peers))[:min(len(peers), shownPeers)], uint32(len(peers))
	g.sum.Projects = slices.Sorted(maps.Keys(projects))
	_, g.sum.NewHosts = countHosts(g.totals, now)
}
