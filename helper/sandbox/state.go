package sandbox

import (
	"context"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/panics"
)

// A sandboxState says whether a sandbox has a machine, and what that machine is doing.
// [sandbox.changeState] makes every transition:
//
//	          booted           commandStarted
//	stopped ----------> idle <================> busy
//	                    |  |    commandEnded     |
//	      pausedByTimer |  +----------+----------+
//	                    v             v pauseRequested
//	              idlePaused       pausing
//	                    |             | pausedByUser
//	                    |             v
//	                    +---------> paused
//	                 pauseRequested
//
// Three events are not drawn. From idlePaused and paused, resumed leads to busy if there are commands,
// and otherwise to idle. From every state, ended leads to stopped, and booted leads to idle, because a
// new instance can be up before the end of the old one has been recorded.
type sandboxState int

const (
	// stateStopped has no instance. A sandbox stays in it until a boot has succeeded.
	stateStopped sandboxState = iota
	// stateIdle is running, with no command.
	stateIdle
	// stateBusy is running, with at least one command. Only this state has a heartbeat.
	stateBusy
	// stateIdlePaused was paused by the idle timer.
	stateIdlePaused
	// statePausing still runs, but the user has asked for a pause. The heartbeat ends here, before
	// the machine freezes, or it would take the silent guest for a dead one.
	statePausing
	// statePaused was paused by the user, and may have commands.
	statePaused
)

// frozen reports whether the machine has to be resumed before the guest can answer.
func (st sandboxState) frozen() bool { return st == stateIdlePaused || st == statePaused }

// pausedByUser reports whether the user has asked for a pause that is not over yet.
func (st sandboxState) pausedByUser() bool { return st == statePausing || st == statePaused }

// An event is something that has happened to an instance.
type event int

const (
	booted event = iota
	commandStarted
	commandEnded
	pauseRequested
	pausedByUser
	pausedByTimer
	resumed
	// ended is a stop, or the death of the machine.
	ended
)

// after returns the state that e leads to. commands is how many are running after e.
func (st sandboxState) after(e event, commands int) sandboxState {
	running := stateIdle
	if commands > 0 {
		running = stateBusy
	}
	switch {
	case e == ended:
		return stateStopped
	case e == booted, e == resumed:
		return running
	case e == pausedByUser, e == pauseRequested && st.frozen():
		return statePaused
	case e == pauseRequested:
		return statePausing
	case e == pausedByTimer && st == stateIdle:
		return stateIdlePaused
	case st == stateIdle, st == stateBusy:
		return running
	}
	return st
}

// changeState records that e has happened to in, starts or ends the heartbeat and the idle timer
// to match, and calls [Manager.Changed]. It ignores an instance that is no longer the sandbox's:
// a command can end, for example, after its instance has died and been replaced.
//
// host has the settings of the command that led to e, and is nil if no command did.
// The caller does not hold Manager.mu.
func (s *sandbox) changeState(in *instance, e event, host *config.Host) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e != booted && s.instance != in {
		return
	}
	switch e {
	case booted:
		s.instance, s.commands, s.host = in, 0, *host
	case commandStarted:
		s.commands, s.host = s.commands+1, *host
	case commandEnded:
		s.commands--
	case ended:
		s.instance, s.commands = nil, 0
	default:
	}
	s.state = s.state.after(e, s.commands)

	switch {
	case s.state == stateBusy && s.stopHeartbeat == nil:
		ctx, cancel := context.WithCancel(in.ctx)
		s.stopHeartbeat = cancel
		go panics.Guard(ctx, func() { in.runHeartbeat(ctx) })()
	case s.state != stateBusy && s.stopHeartbeat != nil:
		s.stopHeartbeat()
		s.stopHeartbeat = nil
	}

	// A pause by the user leaves the idle timer alone, so a paused sandbox with no command still stops.
	switch {
	case s.state == stateStopped, s.commands > 0:
		s.cancelIdleTimer()
	case e == booted, e == commandEnded:
		s.startIdleTimer(in, *host)
	case e == resumed:
		s.startIdleTimer(in, s.host)
	case e == pausedByTimer:
		s.startStopTimer(in, host.IdleStop-host.IdlePause)
	}
	s.Changed()
}

func (s *sandbox) currentState() sandboxState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}
