//go:build linux

package workspace

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
)

const (
	// maxReported bounds each list in a report. maxCounted bounds the count of what did not fit.
	maxReported = 50
	maxCounted  = 10_000
	// maxFresh bounds the folders that one command is known to have created.
	maxFresh = 1 << 16
	// maxSecrets is how many secret files a command is remembered to have read.
	maxSecrets = 3
)

// commands identifies the running commands by their PID namespaces, which a sandboxed
// process can neither leave nor create.
type commands struct {
	threads  threads
	reporter *Reporter

	mu      sync.RWMutex
	running map[string]*Command
}

// A Command is the filter's record of one command.
type Command struct {
	all    *commands
	policy *protect.Policy
	// closed is guarded by all.mu. parts counts the namespaces that Extend has added and that are in use.
	closed bool
	parts  sync.WaitGroup
	// aliases caches, for each filter, the guarded files that have several hard links.
	aliases sync.Map
	// overlays has the command's held changes, for each filter.
	overlays map[*filter]*overlay
	journal  *journal
	// flushing guards held. ended is closed after the last flush.
	flushing sync.Mutex
	held     heldReport
	ended    chan struct{}

	mu       sync.Mutex
	fresh    map[identity]bool
	report   *api.FileReport
	reported map[string]bool
	secrets  []string
}

func (c *commands) admit(pid int, guard *control.Guard, filters []*filter) (*Command, error) {
	namespace, err := c.namespaceOf(pid)
	if err != nil {
		return nil, err
	}
	command := &Command{
		all: c, policy: protect.New(guard), fresh: map[identity]bool{}, reported: map[string]bool{},
		overlays: map[*filter]*overlay{}, ended: make(chan struct{}),
	}
	for _, f := range filters {
		command.overlays[f] = newOverlay(f.store, f.overlays)
	}
	command.journal = &journal{
		reporter: c.reporter, id: guard.GetCommandId(), defersHeld: guard.GetInstall(),
		flush: func() { _ = command.flush() }, // the last flush tries again
	}
	command.held.journal = command.journal
	c.reporter.track(guard.GetCommandId(), command)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[namespace] = command
	return command, nil
}

func (c *commands) namespaceOf(pid int) (string, error) {
	namespace, err := c.threads.readNamespace(uint32(pid))
	if err != nil {
		return "", fmt.Errorf("find the command's namespace: %w", err)
	}
	return namespace, nil
}

// Extend makes the processes in the PID namespace of pid a part of the command.
// Call leave once they are gone, since [Command.End] waits for that.
func (c *Command) Extend(pid int) (leave func(), _ error) {
	namespace, err := c.all.namespaceOf(pid)
	if err != nil {
		return nil, err
	}
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if c.closed {
		return nil, errors.New("the calling command has ended")
	}
	// The entry stays until End: after leave, the kernel may reuse the namespace's number for
	// another part.
	c.all.running[namespace] = c
	c.parts.Add(1)
	return c.parts.Done, nil
}

func (c *commands) busy() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.running) > 0
}

// anyRestricts reports whether the filter may refuse any running command something in a folder on the sandbox's disk.
func (c *commands) anyRestricts(dir string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, command := range c.running {
		if command.policy.Restricts(dir) {
			return true
		}
	}
	return false
}

// A caller is the thread behind a request.
type caller struct {
	*Command
	pid uint32
}

func (c *commands) caller(pid uint32) (caller, error) {
	namespace, err := c.threads.namespace(pid)
	c.mu.RLock()
	defer c.mu.RUnlock()
	if command := c.running[namespace]; err == nil && command != nil {
		return caller{command, pid}, nil
	}
	return caller{}, unix.EPERM
}

// End sends the host the rest of the command's changes. It returns what the guard
// did, or nil if it did nothing.
func (c *Command) End() *api.FileReport {
	c.all.mu.Lock()
	c.closed = true
	maps.DeleteFunc(c.all.running, func(_ string, other *Command) bool { return other == c })
	c.all.mu.Unlock()
	c.parts.Wait()
	for f := range c.overlays {
		f.endLocks(c)
	}
	c.finish()

	c.mu.Lock()
	defer c.mu.Unlock()
	report := c.report
	c.report = nil
	return report
}

func (c *Command) finish() {
	err := c.flush()
	c.flushing.Lock()
	defer c.flushing.Unlock()
	if c.isEnded() {
		return
	}
	close(c.ended)
	c.all.reporter.track(c.journal.id, nil)
	if err != nil {
		c.addToReport("unreported", func(report *api.FileReport) bool {
			report.Unreported = true
			return true
		})
	}
	go func() {
		for _, o := range c.overlays {
			o.dropAll()
		}
	}()
}

func (c *Command) isEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// view returns the store as the caller sees it. A caller that is not a command sees no overlay.
func (f *filter) view(c caller) *store {
	if c.Command == nil {
		return f.store
	}
	return &c.overlays[f].view
}

func (c *Command) created(dir identity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.fresh) < maxFresh {
		c.fresh[dir] = true
	}
}

// freshDepth is [protect.Change.Fresh] for an entry below these folders, outermost first.
func (c *Command) freshDepth(folders []identity) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return 1 + slices.IndexFunc(folders, func(dir identity) bool { return c.fresh[dir] })
}
