package locks

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	// maxNotices is for each command. A test suite may open databases by the hundred.
	maxNotices = 3
	// remindAfter is how long a command must keep a database open before the user is told
	// that host programs cannot use it. The helper cannot see a host program being refused,
	// so it warns in advance.
	remindAfter  = 5 * time.Second
	maxShownPath = 200
)

func (db database) openOnHostNotice() *api.Notice {
	return &api.Notice{
		Text: fmt.Sprintf("%s is locked: a program on the host has it open, and %s cannot be shared with the sandbox",
			safetext.Line(db.path, maxShownPath), db.kind),
		Hint: "close that program, or run it with fend too" + db.alternative(),
	}
}

func (db database) lockedForHostNotice() *api.Notice {
	return &api.Notice{
		Text: fmt.Sprintf("programs on the host will find %s locked while this command has it open, since %s cannot be shared with them",
			safetext.Line(db.path, maxShownPath), db.kind),
		Hint: "to use it meanwhile, run the other program with fend too" + db.alternative(),
	}
}

func (db database) alternative() string {
	if db.kind == sqliteWAL {
		return "; with `PRAGMA journal_mode=DELETE` both sides can use it"
	}
	return ""
}

// notices reach the running commands, and never make a lock wait for a slow client.
type notices struct {
	mu       sync.Mutex
	commands map[string]*command
}

type command struct {
	// queue has room for all that the command can be told.
	queue chan *api.Notice
	sent  []string
}

// Join has notify called with what concerns a command, until leave has returned.
func (s *Server) Join(commandID string, notify func(...*api.Notice)) (leave func()) {
	n, c := &s.notices, &command{queue: make(chan *api.Notice, maxNotices)}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.commands == nil {
		n.commands = map[string]*command{}
	}
	n.commands[commandID] = c
	var sender sync.WaitGroup
	sender.Go(func() {
		for notice := range c.queue {
			notify(notice)
		}
	})
	return func() {
		n.mu.Lock()
		delete(n.commands, commandID)
		n.mu.Unlock()
		close(c.queue)
		sender.Wait()
	}
}

func (n *notices) send(commandID string, notice *api.Notice) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.commands[commandID]; c != nil && len(c.sent) < maxNotices && !slices.Contains(c.sent, notice.GetText()) {
		c.sent = append(c.sent, notice.GetText())
		c.queue <- notice
	}
}
