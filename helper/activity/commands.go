package activity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/network/calllog"
)

const (
	pageCommands = 50
	// shownHosts is how many hosts a command names, and countedCalls how many of its rows are read.
	shownHosts, countedCalls = 8, 5000
	// shownPath is how much of a path's end is sent.
	shownPath = 200
	// recordedWithin is longer than any pause between a command's row in the log and the start of its recording.
	recordedWithin = time.Minute
)

// A Source holds the data from which the list of commands is built.
type Source struct {
	Log *calllog.Log
	// Changes has the summaries of the selected projects, by their roots.
	Changes map[string][]history.Summary
	// Started is when the helper started. A command from before that which has not finished was cut off.
	Started time.Time
}

// A command has a row in the log, or changes, or both.
type command struct {
	calllog.Command
	logged  bool
	changes *history.Summary
	// until is a time after its last call, or zero while it runs.
	until time.Time
}

var selectors = map[string]func(command) bool{
	"":        func(command) bool { return true },
	"held":    func(c command) bool { return c.changes != nil && c.changes.Held > 0 },
	"changed": func(c command) bool { return c.changes != nil },
	"stopped": func(c command) bool { return len(c.Stops) > 0 },
}

// List answers ListCommands.
func (s Source) List(ctx context.Context, req *api.ListCommandsRequest) (*api.ListCommandsResponse, error) {
	selects := selectors[req.GetOnly()]
	if selects == nil {
		return nil, hint.Wrap(fmt.Errorf("cannot select the commands that are %.40q", req.GetOnly()), "use held, changed or stopped")
	}
	var before time.Time
	if req.GetBefore() > 0 {
		before = time.Unix(0, req.GetBefore())
	}
	commands, err := s.newest(ctx, req.GetProject(), before, selects)
	if err != nil {
		return nil, err
	}
	response := &api.ListCommandsResponse{}
	if len(commands) > pageCommands {
		commands = commands[:pageCommands]
		response.Next = commands[pageCommands-1].Time.UnixNano()
	}
	for _, c := range commands {
		listed := c.message()
		if c.logged && req.GetOnly() != "stopped" {
			if err := s.addHosts(ctx, c, listed); err != nil {
				return nil, err
			}
		}
		response.Commands = append(response.Commands, listed)
	}
	return response, nil
}

// A run is a command line in a project.
type run struct{ project, line string }

// newest returns the commands newest first, and one more than a page if there are more. The log and
// the history do not share ids, so a row is matched with the changes that have its command line and
// began just after it.
func (s Source) newest(ctx context.Context, project string, before time.Time, selects func(command) bool) (commands []command, _ error) {
	unmatched := map[run][]history.Summary{}
	for root, summaries := range s.Changes {
		for _, summary := range summaries {
			unmatched[run{root, summary.Command}] = append(unmatched[run{root, summary.Command}], summary)
		}
	}
	repeated := map[run]time.Time{}
	for row, err := range s.Log.CommandsBefore(ctx, project, before) {
		if err != nil {
			return nil, err
		}
		c, of := command{Command: row, logged: true}, run{row.Project, row.Line}
		switch {
		case row.Finished:
			c.until = row.Time.Add(row.Duration + 1)
		case row.Time.Before(s.Started):
			if c.until = repeated[of]; c.until.IsZero() || c.until.After(s.Started) {
				c.until = s.Started
			}
		}
		repeated[of] = row.Time
		if i := slices.IndexFunc(unmatched[of], c.began); i >= 0 {
			c.changes = new(unmatched[of][i])
			unmatched[of] = slices.Delete(unmatched[of], i, i+1)
		}
		if selects(c) {
			if commands = append(commands, c); len(commands) > pageCommands {
				break
			}
		}
	}
	// An undo has no row, and held changes outlast the log.
	for of, summaries := range unmatched {
		for _, summary := range summaries {
			c := command{Command: calllog.Command{Time: summary.Time, Project: of.project, Line: of.line}, changes: &summary}
			if (before.IsZero() || c.Time.Before(before)) && selects(c) {
				commands = append(commands, c)
			}
		}
	}
	slices.SortStableFunc(commands, func(a, b command) int { return cmp.Compare(b.Time.UnixNano(), a.Time.UnixNano()) })
	return commands, nil
}

func (c command) began(changes history.Summary) bool {
	delay := changes.Time.Sub(c.Time)
	return delay >= 0 && delay < recordedWithin && (c.until.IsZero() || changes.Time.Before(c.until))
}

func (c command) message() *api.ListedCommand {
	listed := &api.ListedCommand{Command: Message(c.Command), Running: c.logged && c.until.IsZero(), StopCount: uint32(len(c.Stops) + c.MoreStops)}
	for _, s := range c.Stops {
		listed.Stops = append(listed.Stops, &api.Stop{
			Outcome: s.Outcome, Release: s.Release, Why: s.Why, Severity: s.Severity, Advisory: s.Advisory, Alternative: s.Alternative,
		})
	}
	if s := c.changes; s != nil {
		listed.Changes = &api.CommandChanges{
			Id: s.ID, Held: uint32(s.Held), Applied: uint32(s.Applied), Undone: uint32(s.Undone), Discarded: uint32(s.Discarded),
		}
		for _, e := range s.First {
			path := string(e.Path)
			if len(path) > shownPath {
				path = "…" + path[len(path)-shownPath:]
			}
			listed.Changes.Files = append(listed.Changes.Files, &api.ChangedFile{Path: []byte(path), Change: e.Change(), State: string(e.State), Folder: e.IsFolder()})
		}
	}
	return listed
}

// Message converts a command's row of the log for the API.
func Message(row calllog.Command) *api.Command {
	command := &api.Command{
		Time: row.Time.UnixNano(), Project: row.Project, Command: row.Line, Install: row.Install, Network: row.Mode,
		DurationMs: row.Duration.Milliseconds(),
	}
	if row.Finished {
		command.Status = new(int32(row.Status))
	}
	return command
}

var errEnough = errors.New("enough calls were read")

// addHosts counts the calls that were logged with the command's line while it ran.
func (s Source) addHosts(ctx context.Context, c command, listed *api.ListedCommand) error {
	hosts, read := map[string]*api.CallGroup{}, 0
	err := s.Log.Each(ctx, calllog.Filter{Project: c.Project, Since: c.Time, Until: c.until}, func(call calllog.Call) error {
		if read++; read > countedCalls {
			return errEnough
		}
		// A call's row cuts a long command line shorter than the command's row does, and a row that sums
		// up a flood has no line.
		start, cut := strings.CutSuffix(call.Command, "…")
		if call.Command != c.Line && (!cut || !strings.HasPrefix(c.Line, start)) {
			listed.MoreCalls = listed.GetMoreCalls() || call.Command == "" && call.Rule == "folded"
			return nil
		}
		name := cmp.Or(call.Host, call.Address)
		if hosts[name] == nil {
			hosts[name] = &api.CallGroup{Name: name}
		}
		if call.Blocked {
			hosts[name].Blocked += int64(call.Count)
		} else {
			hosts[name].Allowed += int64(call.Count)
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		listed.MoreCalls, err = true, nil
	}
	sorted := slices.SortedFunc(maps.Values(hosts), func(a, b *api.CallGroup) int {
		return cmp.Or(cmp.Compare(min(b.GetBlocked(), 1), min(a.GetBlocked(), 1)), strings.Compare(a.GetName(), b.GetName()))
	})
	listed.Hosts, listed.HostCount = sorted[:min(len(sorted), shownHosts)], uint32(len(sorted))
	return err
}
