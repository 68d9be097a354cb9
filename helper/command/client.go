package command

import (
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/vmm/cache"
)

// runClient lets several goroutines send to one client.
type runClient struct {
	api.Helper_RunServer
	mu sync.Mutex
	// said has the text of the first notices that were sent, so that a nested command does not repeat them.
	said []string
}

const maxSaid = 100

func (c *runClient) send(response *api.RunResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if notice := response.GetNotice(); notice != nil && len(c.said) < maxSaid {
		c.said = append(c.said, notice.GetText())
	}
	_ = c.Send(response) // a failure ends the call's context, and so the command
}

func (c *runClient) hasSaid(notice *api.Notice) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.said, notice.GetText())
}

func (c *runClient) notify(notices ...facts.Fact) {
	for _, notice := range notices {
		c.send(&api.RunResponse{Response: &api.RunResponse_Notice{Notice: wire.Notice(notice)}})
	}
}

func (c *runClient) report(p cache.Progress) {
	if p.Notice != nil {
		c.notify(p.Notice)
	} else {
		c.send(&api.RunResponse{Response: &api.RunResponse_Progress{Progress: &api.Progress{Step: p.Step.String(), Done: p.Done, Total: p.Total}}})
	}
}

// reportIfSlow shows step after two seconds, unless the timer is stopped first.
func (c *runClient) reportIfSlow(step facts.Step) *time.Timer {
	return time.AfterFunc(2*time.Second, func() { c.report(cache.Progress{Step: step}) })
}
