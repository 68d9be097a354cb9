package activity

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit/age"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/network/calllog"
)

func at(second int) time.Time { return time.Unix(1_800_000_000+int64(second), 0) }

func newSource(t *testing.T) Source {
	log, err := calllog.Open(filepath.Join(t.TempDir(), "calls.db"), calllog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	return Source{Log: log, Changes: map[string][]history.Summary{}, Started: at(100)}
}

func (s Source) list(t *testing.T, req *api.ListCommandsRequest) *api.ListCommandsResponse {
	t.Helper()
	response, err := s.List(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestEachCommandGetsItsOwnChangesAndHosts(t *testing.T) {
	s, long := newSource(t), "node "+strings.Repeat("x", 400)
	for _, c := range []calllog.Command{
		{Time: at(10), Line: "build"}, // cut off
		{Time: at(20), Line: "build", Finished: true, Duration: 5 * time.Second, Stops: []calllog.Stop{{Outcome: "blocked"}}},
		{Time: at(110), Line: long},
		{Time: at(120), Line: "build", Finished: true, Duration: 5 * time.Second},
	} {
		c.Project = "/shop"
		s.Log.RecordCommand(c)
	}
	for second, line := range map[int]string{11: "build", 21: "build", 121: long, 122: "build"} {
		s.Log.Record(calllog.Call{Time: at(second), Project: "/shop", Command: line, Host: fmt.Sprint("h", second)})
		s.Log.Record(calllog.Call{Time: at(second), Project: "/blog", Command: line, Host: "elsewhere"})
	}
	summary := func(id, line string, second, held int) history.Summary {
		return history.Summary{Header: history.Header{ID: id, Command: line, Time: at(second).Add(time.Millisecond)}, Held: held}
	}
	s.Changes["/shop"] = []history.Summary{summary("undo", "fend undo", 130, 0), summary("b", "build", 20, 0), summary("old", "build", 1, 1)}

	for only, want := range map[string]string{
		"":        "130 undo; 120 h122; 110 running h121; 20 b h21; 10 h11; 1 old",
		"changed": "130 undo; 20 b h21; 1 old", "held": "1 old", "stopped": "20 b",
	} {
		var got []string
		for _, c := range s.list(t, &api.ListCommandsRequest{Only: only}).GetCommands() {
			text := fmt.Sprint(time.Unix(0, c.GetCommand().GetTime()).Unix()-at(0).Unix(), " ", c.GetChanges().GetId())
			if c.GetRunning() {
				text += " running"
			}
			for _, host := range c.GetHosts() {
				text += " " + host.GetName()
			}
			got = append(got, strings.Join(strings.Fields(text), " "))
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("only %q: got %s, want %s", only, got, want)
		}
	}
}

func TestPagesHaveEachCommandOnce(t *testing.T) {
	s := newSource(t)
	const all = 3 * pageCommands
	for i := range all {
		if i%3 > 0 {
			s.Log.RecordCommand(calllog.Command{Time: at(i), Project: "/shop", Line: "build", Finished: true, Duration: time.Second / 2})
		}
		if i%3 < 2 {
			s.Changes["/shop"] = append(s.Changes["/shop"], history.Summary{Header: history.Header{Command: "build", Time: at(i).Add(1)}})
		}
	}
	next := all - 1
	for req := (&api.ListCommandsRequest{}); ; {
		page := s.list(t, req)
		for _, c := range page.GetCommands() {
			if time.Unix(0, c.GetCommand().GetTime()).Unix() != at(next).Unix() || (c.GetChanges() != nil) != (next%3 < 2) {
				t.Fatalf("command %d is %v", next, c)
			}
			next--
		}
		if req.Before = page.GetNext(); req.GetBefore() == 0 {
			break
		}
	}
	if next != -1 {
		t.Errorf("the pages end before command %d", next)
	}
}

func TestStopsKeepSecretsOutOfTheLog(t *testing.T) {
	outcome := vetting.Outcome{Status: api.StatusBlocked, Unaudited: errors.New("cannot tell what https://me:pw@example.test/a.tgz?key=abc is")}
	got := fmt.Sprint(Stops(outcome, []age.Withheld{{Release: "left-typed-value@1.0.1", Why: "young"}}, []string{"1", "typed-value"}))
	if want := "[{unaudited  cannot tell what https://***@example.test/a.tgz?*** is   } {withheld left-***@1.0.1 young   }]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
