package session

import "testing"

func TestSummaryKeepsTheLatestFailuresThatDidNotMend(t *testing.T) {
	var s Summary
	for _, host := range []string{"a", "b", "c", "b", "d"} {
		s.noteOutcome(Decision{Host: host, Failure: "timeout"})
	}
	s.noteOutcome(Decision{Host: "c"})
	if len(s.Failed) != 2 || s.Failed[0].Host != "b" || s.Failed[1].Host != "d" {
		t.Errorf("got %+v", s.Failed)
	}
}
