package menu

import (
	"fmt"
	"testing"
	"time"

	"github.com/fend-dev/fend/api"
)

// A fixture is one project whose calls are blocked, by a clock of its own.
type fixture struct {
	*testing.T
	now    time.Time
	helper Helper
	blocks *Blocks
}

func newFixture(t *testing.T) *fixture {
	now := time.Unix(1_800_000_000, 0)
	return &fixture{T: t, now: now, helper: connected(project("/shop", "running")).Helper, blocks: NewBlocks(now)}
}

func (s *fixture) block(hosts ...string) {
	p := s.helper.Overview.Projects[0]
	for _, host := range hosts {
		p.Blocked = append([]*api.BlockedHost{{Host: host, Time: s.now.UnixNano()}}, p.Blocked[:min(15, len(p.Blocked))]...)
	}
}

func (s *fixture) expect(text string, wait time.Duration) {
	s.Helper()
	due, gotWait := s.blocks.Review(s.helper, s.now)
	got := ""
	if due != nil {
		got = due.Title + ": " + due.Text
	}
	if got != text || gotWait != wait {
		s.Fatalf("got %q and a wait of %v, want %q and %v", got, gotWait, text, wait)
	}
}

func (s *fixture) pass(d time.Duration) { s.now = s.now.Add(d) }

func TestBlocksThatComeTooSoonAreToldTogetherLater(t *testing.T) {
	s := newFixture(t)
	s.block("a.example")
	s.expect("fend blocked 1 host: a.example in shop", 0)
	s.pass(10 * time.Second)
	s.block("b.example", "c.example", "d.example", "e.example")
	s.expect("", 20*time.Second)
	s.pass(20 * time.Second)
	s.expect("fend blocked 4 hosts: b.example in shop\nc.example in shop\nd.example in shop\nand 1 more", 0)
	s.pass(time.Hour)
	s.expect("", 0)
}

func TestAHostIsNewsAgainOnlyAfterAWhile(t *testing.T) {
	s := newFixture(t)
	s.block("a.example")
	s.expect("fend blocked 1 host: a.example in shop", 0)
	s.pass(hostGap - time.Second)
	s.block("a.example")
	s.expect("", 0)
	s.pass(time.Second)
	s.expect("", 0)
	s.block("a.example")
	s.expect("fend blocked 1 host: a.example in shop", 0)
}

func TestOldBlocksAndRefusedQuestionsAreNoNews(t *testing.T) {
	s := newFixture(t)
	s.pass(-time.Second)
	s.block("old.example")
	s.pass(time.Second)
	s.helper.Questions = []*api.Question{{Project: "/shop", Host: "asked.example"}}
	s.expect("", 0)
	s.helper.Questions = nil
	s.block("asked.example", "new.example")
	s.expect("fend blocked 1 host: new.example in shop", 0)
}

func TestAFloodOfHostsIsBoundedInNoiseAndMemory(t *testing.T) {
	s := newFixture(t)
	told := 0
	for i := range 3600 {
		s.block(fmt.Sprintf("h%d.example", i))
		if due, _ := s.blocks.Review(s.helper, s.now); due != nil {
			told++
		}
		s.pass(time.Second)
	}
	if told != 120 || len(s.blocks.mutedUntil) > 400 {
		t.Errorf("an hour gave %d notifications, and %d hosts are remembered", told, len(s.blocks.mutedUntil))
	}
}
