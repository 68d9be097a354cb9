package helper

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/vmm/cache"
)

// runClient lets several goroutines send to one client.
type runClient struct {
	api.Helper_RunServer
	mu sync.Mutex
	// said has the first notices.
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

func (c *runClient) notify(notices ...*api.Notice) {
	for _, notice := range notices {
		c.send(&api.RunResponse{Response: &api.RunResponse_Notice{Notice: notice}})
	}
}

func (c *runClient) report(p cache.Progress) {
	if progress, notice := splitProgress(p); notice != nil {
		c.notify(notice)
	} else {
		c.send(&api.RunResponse{Response: &api.RunResponse_Progress{Progress: progress}})
	}
}

// configNotices tells of the settings that have no effect.
func configNotices(cfg *config.Config, defaultRegistry string) []*api.Notice {
	var notices []*api.Notice
	for _, text := range cfg.Notices {
		notices = append(notices, &api.Notice{Text: text})
	}
	keys := map[string][]string{}
	var files []string
	for _, widening := range cfg.Pending(defaultRegistry) {
		if keys[widening.File] == nil {
			files = append(files, widening.File)
		}
		if !slices.Contains(keys[widening.File], widening.Key) {
			keys[widening.File] = append(keys[widening.File], widening.Key)
		}
	}
	for _, file := range files {
		notices = append(notices, &api.Notice{
			Text: fmt.Sprintf("ignoring %s in %s, which would widen the sandbox", safetext.Line(strings.Join(keys[file], ", "), 200), file),
			Hint: "review and approve it with `fend trust`",
		})
	}
	return notices
}

// splitProgress returns a report as one of the API's two messages.
func splitProgress(p cache.Progress) (*api.Progress, *api.Notice) {
	if p.Notice != "" {
		return nil, &api.Notice{Text: validText(p.Notice)}
	}
	return &api.Progress{Step: p.Step, Done: p.Done, Total: p.Total}, nil
}
