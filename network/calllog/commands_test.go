package calllog

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestStopsAreBoundedAndOutlastARestart(t *testing.T) {
	path, wide := filepath.Join(t.TempDir(), "calls.db"), strings.Repeat("𝕏", 5000)
	stop := Stop{"blocked", "evil@1.0.0", "it steals", "malware", "MAL-1", "1.0.1"}
	l := open(t, path, Options{Now: new(clock).now})
	l.RecordCommand(Command{Time: epoch, Project: "/shop", Stops: []Stop{stop}})
	l.RecordCommand(Command{Time: epoch.Add(1), Project: "/shop", Line: wide, Mode: wide, Stops: slices.Repeat([]Stop{{wide, wide, wide, wide, wide, wide}}, 99)})
	l.RecordCommand(Command{Time: epoch.Add(2), Project: "/shop"})
	must(t, l.Close())

	var got []Command
	for c, err := range open(t, path, Options{Now: new(clock).now}).CommandsBefore(t.Context(), "", epoch.Add(2*time.Nanosecond)) {
		must(t, err)
		got = append(got, c)
	}
	if len(got) != 2 || len(got[0].Stops) != 1 || got[0].MoreStops != 98 || !reflect.DeepEqual(got[1].Stops, []Stop{stop}) {
		t.Errorf("got %+.20v", got)
	}
}
