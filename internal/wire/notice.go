package wire

import (
	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/facts"
)

var timings = [...]api.Notice_Timing{
	facts.Now:          api.Notice_TIMING_NOW,
	facts.CanWait:      api.Notice_TIMING_CAN_WAIT,
	facts.WhileRunning: api.Notice_TIMING_WHILE_RUNNING,
	facts.InSummary:    api.Notice_TIMING_SUMMARY,
}

// Notice puts a fact into words for a client.
func Notice(fact facts.Fact) *api.Notice {
	m := fact.Message()
	return &api.Notice{Text: Text(m.Text), Hint: Text(m.Remedy), Url: m.URL, Urgent: m.Urgent, Timing: timings[m.Timing]}
}

// Notices applies [Notice] to each fact.
func Notices(list []facts.Fact) (notices []*api.Notice) {
	for _, fact := range list {
		notices = append(notices, Notice(fact))
	}
	return notices
}
