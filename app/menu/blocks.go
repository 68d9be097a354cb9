package menu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// notificationGap is the least time between two notifications of blocks.
	notificationGap = 30 * time.Second
	// hostGap is the least time between two notifications about the same host in the same project.
	hostGap = 10 * time.Minute
	// maxNotified is how many hosts a notification names.
	maxNotified = 3
)

// A Notification is a title and a text, both fit to show.
type Notification struct{ Title, Text string }

// Blocks decides which blocked hosts the user is told of, and when.
type Blocks struct {
	since, quietUntil time.Time
	// mutedUntil has, for each host, the time from which it may be in a notification again.
	mutedUntil map[projectHost]time.Time
}

type projectHost struct{ project, host string }

// NewBlocks returns a Blocks that ignores what was blocked before now.
func NewBlocks(now time.Time) *Blocks {
	return &Blocks{since: now, mutedUntil: map[projectHost]time.Time{}}
}

// Review returns the notification that is due, if any. If one has to wait, it returns for how long:
// call it again then. It leaves out hosts that the user was asked about.
func (b *Blocks) Review(h Helper, now time.Time) (due *Notification, wait time.Duration) {
	// Use the wall clock, because the monotonic clock stops while a Mac sleeps.
	now = now.Round(0)
	for _, q := range h.Questions {
		b.mutedUntil[projectHost{q.GetProject(), q.GetHost()}] = now.Add(hostGap)
	}
	listed, fresh := map[projectHost]bool{}, map[projectHost]int64{}
	for _, p := range h.Overview.GetProjects() {
		for _, blocked := range p.GetBlocked() {
			key, at := projectHost{root(p), blocked.GetHost()}, time.Unix(0, blocked.GetTime())
			listed[key] = true
			if !at.Before(b.since) && !at.Before(b.mutedUntil[key]) {
				fresh[key] = max(fresh[key], blocked.GetTime())
			}
		}
	}
	maps.DeleteFunc(b.mutedUntil, func(key projectHost, until time.Time) bool { return !listed[key] && now.After(until) })
	if len(fresh) == 0 {
		return nil, 0
	}
	// More than the gap means that the clock was set back.
	if wait = b.quietUntil.Sub(now); wait > 0 && wait <= notificationGap {
		return nil, wait
	}
	b.quietUntil = now.Add(notificationGap)
	for key := range fresh {
		b.mutedUntil[key] = now.Add(hostGap)
	}
	return announce(slices.SortedFunc(maps.Keys(fresh), func(x, y projectHost) int {
		return cmp.Or(cmp.Compare(fresh[y], fresh[x]), strings.Compare(x.host, y.host))
	}), Names(h.Overview)), 0
}

func announce(news []projectHost, names map[string]string) *Notification {
	var lines []string
	for _, item := range bounded(news, maxNotified, func(key projectHost) Item {
		return label("", fmt.Sprintf("%s in %s", tail(key.host, maxHost), names[key.project]))
	}) {
		lines = append(lines, item.Title)
	}
	return &Notification{Title: "fend blocked " + count(len(news), "host", "hosts"), Text: strings.Join(lines, "\n")}
}
