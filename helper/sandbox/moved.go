package sandbox

import (
	"errors"
	"fmt"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

var errMoved = hint.Wrap(errors.New("the project's folder was moved or replaced"), "run the command again")

// StopIfIdle stops the sandbox of a folder that has moved, and runs whileStopped before another sandbox
// can start at that path. It refuses while commands are running.
func (m *Manager) StopIfIdle(project string, whileStopped func() error) (err error) {
	s := m.sandbox(project)
	m.mu.Lock()
	busy := s.commands > 0
	m.mu.Unlock()
	if busy {
		return hint.Wrap(fmt.Errorf("the project's folder was moved or replaced, and commands are still running in the sandbox of %s", safetext.Line(project, 300)),
			facts.FinishAllOrStop)
	}
	s.halt(errMoved, func(bool) { err = whileStopped() })
	m.Changed()
	return err
}
