package command

import (
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/helper/pages"
	"github.com/fend-dev/fend/internal/questions"
)

// newOpener has the client open the pages, because the helper is not in the user's desktop session.
func (c *running) newOpener() *pages.Opener {
	return pages.NewOpener(c.client.Context(), pages.Command{
		Budget: &c.outermost().pageBudget, Judge: c.network.Verdict, Notify: c.client.notify,
		HostPort: func(port uint16) uint16 { return c.runner.Ports.HostPort(c.lease.Life, c.id, port) },
		Ask: func(ctx context.Context, q questions.Question) (questions.Answer, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(c.lease.Stopping, cancel)()
			q.Project, q.CommandID, q.Command = c.runner.Scratch.Name(c.caller.Root), c.id, c.line
			return c.runner.Questions.Ask(ctx, q, c.start.GetCanAsk())
		},
		Open: func(url string) {
			page := &api.Page{Url: url, SearchPath: []byte(c.caller.PathOutsideProject())}
			c.client.send(&api.RunResponse{Response: &api.RunResponse_Page{Page: page}})
		},
	})
}

func requestPage(opener *pages.Opener, page *control.Page) *control.CallAnswer {
	if err := opener.Request(string(page.GetUrl()), page.GetSecretFiles()); err != nil {
		return &control.CallAnswer{Status: 1} // the user is told why
	}
	return &control.CallAnswer{}
}
