package command

import (
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/activity"
	"github.com/fend-dev/fend/helper/caller"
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
	c.client.notify(c.sandbox.Upstream.Notices()...)
	// Only the first command after a change is told.
	trouble, found := c.runner.Calls.Trouble()
	if told := c.runner.logTroubleTold.Swap(&trouble); found && (told == nil || *told != trouble) {
		c.client.notify(trouble)
	}
}
