package helper

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

var errRetiring = errors.New("the helper is stopping")

// A versionGate makes way for an upgrade. An idle helper of another version
// retires. A busy one refuses, since it might not enforce what a newer client
// asks for, and its commands live on.
type versionGate struct {
	program string
	// started is the program's file as it was when it started.
	started os.FileInfo
	retire  func()

	mu     sync.Mutex
	active int
	closed bool
}

func newVersionGate(program string, retire func()) *versionGate {
	started, _ := os.Stat(program)
	return &versionGate{program: program, started: started, retire: retire}
}

// enter admits a call from a client of the given version, or of any if it is
// empty. The helper is busy until leave is called.
func (g *versionGate) enter(version string) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	other := version != "" && version != api.Version
	if !g.closed && g.active == 0 && (other || (version != "" && g.replaced())) {
		g.closed = true
		g.retire()
	}
	if g.closed {
		return nil, errRetiring
	}
	if other {
		err := fmt.Errorf("this is fend %s, and the helper is fend %s and still runs a command", version, api.Version)
		return nil, hint.Wrap(err, "let that command finish, or end it with `fend daemon stop`")
	}
	g.active++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.active--
	}, nil
}

// replaced notices a new build that has the same version. A running program
// cannot be written to, so that is always a new file.
func (g *versionGate) replaced() bool {
	now, err := os.Stat(g.program)
	return err != nil || g.started == nil || !os.SameFile(now, g.started)
}

func (g *versionGate) retireIfIdle() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.active == 0 {
		g.closed = true
		g.retire()
	}
}

func (g *versionGate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}
