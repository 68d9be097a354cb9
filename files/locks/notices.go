package locks

import (
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

const (
	// maxNotices is for each command. A test suite may open databases by the hundred.
	maxNotices = 3
	// remindAfter is how long a command must keep a database open before the user is told
	// that host programs cannot use it. The helper cannot see a host program being refused,
	// so it warns in advance.
	remindAfter = 5 * time.Second
)

func (db database) describe() facts.Database {
	return facts.Database{Path: db.path, WAL: db.kind == sqliteWAL}
}

// notices reach the running commands, and never make a lock wait for a slow client.
type notices struct {
	mu       sync.Mutex
	commands map[string]*command
}

type command struct {
	// queue has room for all that the command can be told.
	queue chan facts.Fact
	sent  []string
}

// Join has notify called with what concerns a command, until leave has returned.
func (s *Server) Join(commandID string, notify func(...facts.Fact)) (leave func()) {
	n, c := &s.notices, &command{queue: make(chan facts.Fact, maxNotices)}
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

func (n *notices) send(commandID string, notice facts.Fact) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.commands[commandID]; c != nil && len(c.sent) < maxNotices && !slices.Contains(c.sent, notice.Message().Text) {
		c.sent = append(c.sent, notice.Message().Text)
		c.queue <- notice
	}
}
