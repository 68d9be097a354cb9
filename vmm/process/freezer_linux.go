package process

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// freezer pauses a process tree with signals, since most users may not use the
// cgroup freezer. Parents stop first and continue last, so that none sees its
// child stop.
type freezer struct {
	mu      sync.Mutex
	stopped []*os.Process
}

func (f *freezer) freeze(ctx context.Context, root int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// A stopped process starts no others, so each generation is complete.
	for generation := []int{root}; len(generation) > 0; generation = childrenOf(generation) {
		for _, pid := range generation {
			if err := f.stop(ctx, pid); err != nil {
				return err
			}
		}
	}
	return nil
}

// stop sends a process SIGSTOP. It skips one that is stopped already, so that thaw does not continue it.
func (f *freezer) stop(ctx context.Context, pid int) error {
	if !runnable(pid) {
		return nil
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	f.stopped = append(f.stopped, process)
	_ = process.Signal(syscall.SIGSTOP) // fails only if it has ended
	// Wait only briefly: a process that is blocked on a disk or in vfork stops as soon as it wakes.
	for tries := 0; runnable(pid) && tries < 100; tries++ {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

func (f *freezer) thaw() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, process := range slices.Backward(f.stopped) {
		_ = process.Signal(syscall.SIGCONT)
		_ = process.Release()
	}
	f.stopped = nil
}

func runnable(pid int) bool {
	state, _ := stat(pid)
	return state == 'R' || state == 'S' || state == 'D'
}

func childrenOf(parents []int) (children []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if _, parent := stat(pid); slices.Contains(parents, parent) {
				children = append(children, pid)
			}
		}
	}
	return children
}

// stat returns zeros for a process that has ended.
func stat(pid int) (state byte, parent int) {
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// Skip the process's name, which may itself contain spaces and parentheses.
	fields := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:])
	if len(fields) < 2 {
		return 0, 0
	}
	parent, _ = strconv.Atoi(string(fields[1]))
	return fields[0][0], parent
}
