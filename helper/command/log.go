package command

import (
	"slices"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/activity"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/network/calllog"
)

// logStart adds the command to the log. The function that it returns adds how the command ended.
func (c *running) logStart() (logEnd func(*api.Exit, error)) {
	row := calllog.Command{
		ID: calllog.NewID(), Time: time.Now(), Project: c.runner.Scratch.Name(c.caller.Root), Line: c.line,
		Install: c.install, Mode: c.policy(c.sandbox.Config).Mode.String(), Status: api.StatusFailed,
	}
	record := func() {
		c.runner.Calls.RecordCommand(row)
		c.runner.Changed()
	}
	record()
	return func(exit *api.Exit, err error) {
		row.Finished, row.Duration = true, time.Since(row.Time)
		if err == nil && exit != nil {
			row.Status = int(exit.GetStatus())
		}
		row.Stops = activity.Stops(c.auditor.Outcome(), c.withheld, c.typedValues())
		record()
	}
}

// announceSettings tells of settings that have no effect, and of trouble with the log.
func (c *leased) announceSettings() {
	c.client.notify(caller.ConfigNotices(c.sandbox.Config, c.lease.DefaultRegistry)...)
	for _, text := range append(slices.Clone(c.sandbox.Upstream.Notices()), c.runner.logNoticeOnce()) {
		if text != "" {
			c.client.notify(&api.Notice{Text: text})
		}
	}
}

// logNoticeOnce returns the log's notice to the first command that follows it.
func (r *Runner) logNoticeOnce() string {
	text := r.Calls.Notice()
	if told := r.logNoticeTold.Swap(&text); told != nil && *told == text {
		return ""
	}
	return wire.Text(text)
}
