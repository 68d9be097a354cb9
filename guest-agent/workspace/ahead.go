//go:build linux

package workspace

import (
	"path"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
)

const (
	// Once a command has changed aheadAfter files, it will probably change their neighbours too.
	aheadAfter = 8
	// maxAhead is how many files are saved before the command gets to them.
	maxAhead = 256
	// aheadLifetime is how long a file that was saved ahead may be changed without saving it
	// again. It is shorter than the time for which the host, after a kill, attributes a change
	// to the command.
	aheadLifetime = 2 * time.Second
)

// savedAhead tracks the files that the host has saved for undo before the command changed
// them. A build or an rm then need not wait for the host once for each file.
type savedAhead struct {
	states map[string]fileState
	// folder holds those files. exhausted says that the host has no more to save in it.
	folder    string
	exhausted bool
	// asking says that a request to the host is in flight. answered is when the last one finished.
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
	// Each change earns two files of credit, so at most half of the files saved ahead are wasted.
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
		answer, _ := j.send(&control.ChangeBatch{AheadFolder: []byte(folder), AheadCount: uint32(count)}) // the command's next save reports the error
		j.mu.Lock()
		defer j.mu.Unlock()
		for _, state := range answer.GetAhead() {
			a.states[string(state.GetPath())] = fileState{state.GetMode(), state.GetSize(), state.GetModified()}
		}
		a.credit -= len(answer.GetAhead())
		a.asking, a.answered, a.exhausted = false, time.Now(), len(answer.GetAhead()) < count
	}()
}
