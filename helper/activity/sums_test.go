package activity

import (
	"fmt"
	"testing"
	"time"

	"github.com/fend-dev/fend/network/calllog"
)

func TestGroupsAddUpAndKnowNewHosts(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	old, recent := now.Add(-newFor), now.Add(-time.Hour)
	totals := []calllog.Total{
		{Project: "/a", Host: "old.test", Package: "p", Count: 2, BytesSent: 10, First: old, Last: recent},
		{Project: "/a", Host: "new.test", Package: "p", Count: 3, Blocked: true, First: recent, Last: now},
		{Project: "/b", Host: "old.test", Count: 1, BytesSent: 5, First: old, Last: old},
		{Project: "/b", Host: calllog.OtherHosts, Count: 9, First: now, Last: now},
	}
	for byHost, want := range map[bool]string{
		true:  "(other hosts) 9/0 0 B, 0 new, [] [/b]; new.test 0/3 0 B, 1 new, [p] [/a]; old.test 3/0 15 B, 0 new, [p] [/a /b]; ",
		false: " 10/0 5 B, 0 new, [(other hosts) old.test] [/b]; p 2/3 10 B, 1 new, [new.test old.test] [/a]; ",
	} {
		got := ""
		for _, g := range groupTotals(totals, byHost) {
			g.describe(byHost, now)
			s := g.sum
			got += fmt.Sprintf("%s %d/%d %d B, %d new, %v %v; ", s.GetName(), s.GetAllowed(), s.GetBlocked(), s.GetBytesSent(), s.GetNewHosts(), s.GetPeers(), s.GetProjects())
		}
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
