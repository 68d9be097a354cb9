//go:build linux

package workspace

import (
	"path"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
)

const (
	// A command that has changed aheadAfter files is taken to go on with their neighbours.
	aheadAfter = 8
	// maxAhead is how many files are saved before the command gets to them.
	maxAhead = 256
	// aheadLifetime is less than the time for which the host, after a kill, takes a change for the command's.
	aheadLifetime = 2 * time.Second
)

// savedAhead has the files that the host has saved before the command asked. A
// build or an rm then need not wait for the host once for each file.
type savedAhead struct {
	states map[string]fileState
	// folder is where they are, and exhausted says that it has no more.
	folder    string
	exhausted bool
	// asking says that the host is at work, and answered is when it last finished.
	asking   bool
	answered time.Time
	// credit grows with each file that the command changes, and pays for each that is saved ahead.
	credit int
}

func (a *savedAhead) has(name string, now fileState) bool {
	state, ok := a.states[name]
	return ok && state == now && time.Since(a.answered) < aheadLifetime
}

// saveAhead is called as the command is about to change the file name.
func (j *journal) saveAhead(name string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a, folder := &j.ahead, path.Dir(name)
	if _, known := j.left[name]; known {
		return
	}
	// At most half of what is saved ahead can be in vain.
	delete(a.states, name)
	if a.credit += 2; a.asking || a.credit < 2*aheadAfter {
		return
	}
	if folder != a.folder {
		a.states, a.folder, a.exhausted = map[string]fileState{}, folder, false
	}
	count := min(a.credit, maxAhead-len(a.states))
	if a.exhausted || count < aheadAfter {
		return
	}
	a.asking = true
	go func() {
		answer, _ := j.send(&control.ChangeBatch{AheadFolder: []byte(folder), AheadCount: uint32(count)}) // the command's own saves fail too
		j.mu.Lock()
		defer j.mu.Unlock()
		for _, state := range answer.GetAhead() {
			a.states[string(state.GetPath())] = fileState{state.GetMode(), state.GetSize(), state.GetModified()}
		}
		a.credit -= len(answer.GetAhead())
		a.asking, a.answered, a.exhausted = false, time.Now(), len(answer.GetAhead()) < count
	}()
}
