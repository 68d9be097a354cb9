package sandbox

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/vmm"
)

type fakeMachine struct {
	vmm.Machine
	pauses int
}

func (m *fakeMachine) Pause(context.Context) error  { m.pauses++; return nil }
func (m *fakeMachine) Resume(context.Context) error { return nil }

func fakeInstance(t *testing.T) *instance {
	in := &instance{machine: &fakeMachine{}, ended: make(chan struct{})}
	in.ctx, in.end = context.WithCancelCause(t.Context())
	context.AfterFunc(in.ctx, func() { close(in.ended) })
	return in
}

var idleSettings = config.Host{IdlePause: time.Minute, IdleStop: time.Hour}

func TestEachEventLeadsToItsStateAndTimers(t *testing.T) {
	type step struct {
		event     event
		want      sandboxState
		idleTimer bool
	}
	start := step{commandStarted, stateBusy, false}
	for name, steps := range map[string][]step{
		"the last command makes it idle": {start, start, {commandEnded, stateBusy, false}, {commandEnded, stateIdle, true}},
		"an idle pause":                  {{pausedByTimer, stateIdlePaused, true}, {resumed, stateIdle, true}, start},
		"a pause with a command":         {start, {pauseRequested, statePausing, false}, {pausedByUser, statePaused, false}, {resumed, stateBusy, false}},
		"a command ends in a pause":      {start, {pauseRequested, statePausing, false}, {pausedByUser, statePaused, false}, {commandEnded, statePaused, true}, {resumed, stateIdle, true}},
		"the user after the timer":       {{pausedByTimer, stateIdlePaused, true}, {pauseRequested, statePaused, true}},
		"the timer after the user":       {{pauseRequested, statePausing, true}, {pausedByUser, statePaused, true}, {pausedByTimer, statePaused, true}},
		"an end with a command":          {start, {ended, stateStopped, false}},
		"an end in a pause":              {{pausedByTimer, stateIdlePaused, true}, {ended, stateStopped, false}},
		"a boot before the old end":      {start, {booted, stateIdle, true}, start, {commandEnded, stateIdle, true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			changes := 0
			s := (&Manager{Changed: func() { changes++ }}).sandbox("/app")
			in := fakeInstance(t)
			for i, step := range append([]step{{booted, stateIdle, true}}, steps...) {
				s.changeState(in, step.event, &idleSettings)
				heartbeat, idleTimer := s.stopHeartbeat != nil, s.idleTimer != nil
				if s.state != step.want || heartbeat != (step.want == stateBusy) || idleTimer != step.idleTimer || changes != i+1 {
					t.Errorf("%s, step %d: state %d, heartbeat %v, idle timer %v, %d changes; want %+v", name, i, s.state, heartbeat, idleTimer, changes, step)
				}
			}
		})
	}
}

func TestEventsOfAReplacedInstanceAreIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := (&Manager{Changed: func() {}}).sandbox("/app")
		old, in := fakeInstance(t), fakeInstance(t)
		s.changeState(old, booted, &idleSettings)
		s.changeState(in, booted, &idleSettings)
		s.changeState(in, commandStarted, &idleSettings)
		for e := commandStarted; e <= ended; e++ {
			s.changeState(old, e, &idleSettings)
			if s.state != stateBusy || s.instance != in || s.commands != 1 {
				t.Errorf("event %d led to state %d with %d commands", e, s.state, s.commands)
			}
		}
	})
}

func TestIdleSandboxIsPausedOnceAndStoppedOnTime(t *testing.T) {
	for userPauses, want := range map[bool]sandboxState{false: stateIdlePaused, true: statePaused} {
		synctest.Test(t, func(t *testing.T) {
			m := &Manager{State: state.In(t.TempDir()), Changed: func() {}, Logger: slog.New(slog.DiscardHandler)}
			s, in := m.sandbox(t.TempDir()), fakeInstance(t)
			s.changeState(in, booted, &idleSettings)
			if userPauses {
				if err := m.Pause(t.Context(), s.project); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(idleSettings.IdleStop - time.Second)
			if got, pauses := s.currentState(), in.machine.(*fakeMachine).pauses; got != want || pauses != 1 {
				t.Errorf("before the stop: state %d after %d pauses, want state %d after one", got, pauses, want)
			}
			time.Sleep(2 * time.Second)
			if got := s.currentState(); got != stateStopped || !in.gone() {
				t.Errorf("after the stop: state %d, instance gone: %v", got, in.gone())
			}
		})
	}
}
