package calllog

import (
	"sync/atomic"
	"time"
)

// Call is one outbound call, or several that were folded into one row.
type Call struct {
	// ID comes from [NewID]. Recording an ID again replaces its row, so a
	// connection is recorded when it opens and again when it ends.
	ID   uint64
	Time time.Time

	Project, Command, Process, Package string
	Protocol, Host, Address            string
	Port                               uint16

	Blocked bool
	Rule    string
	// Secret is the name of the secret whose use or refusal the row records.
	Secret string

	BytesSent, BytesReceived int64
	Duration                 time.Duration

	// Count is the number of calls in this row. Zero means one.
	Count int
}

// Command is one command that was run. It is recorded when it starts, and again
// under the same ID when it ends.
type Command struct {
	ID            uint64
	Time          time.Time
	Project, Line string
	Install       bool
	Mode          string
	Finished      bool
	Status        int
	Duration      time.Duration
	// Stops are known once it has ended. The log keeps the first few, and counts the rest in MoreStops.
	Stops     []Stop
	MoreStops int
}

// Stop is a release that the audit or the minimum release age kept from a command.
// Its fields are those of api.Stop.
type Stop struct {
	Outcome, Release, Why, Severity, Advisory, Alternative string
}

// Query selects rows. The zero Query selects all of them.
type Query struct {
	// Project is a project's root, or "" for every project.
	Project string
	// Since leaves out the rows that began before it.
	Since time.Time
	// Host is a name or an address, or "*.suffix" for the names below suffix.
	// Commands ignore it.
	Host string
	// BlockedOnly leaves out the allowed calls. Commands ignore it.
	BlockedOnly bool
	// Tail, if positive, keeps only that many of the newest rows.
	Tail int
}

// HostSummary is what the log holds of one project's calls to one host.
type HostSummary struct {
	Host             string
	Ports            []uint16
	Allowed, Blocked int
	Packages         []string
}

var lastID atomic.Uint64

// NewID returns an ID for a [Call] or a [Command]. IDs rise, and follow the
// clock, so that a later process does not repeat them.
func NewID() uint64 {
	for {
		last := lastID.Load()
		next := max(last+1, uint64(time.Now().UnixNano()))
		if lastID.CompareAndSwap(last, next) {
			return next
		}
	}
}
