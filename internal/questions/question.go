// Package questions carries the helper's questions to whoever can answer them: the terminal of the
// command that raised one, or a client that watches all commands. The first answer wins, and no answer
// in time counts as a no. Start with [Broker.Ask].
package questions

import (
	"errors"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/facts"
)

// A Kind says what a question is about.
type Kind string

// The kinds of question.
const (
	// KindNetwork asks whether a command may connect to a host.
	KindNetwork Kind = "network"
	// KindSecret asks whether a secret may be sent to its host.
	KindSecret Kind = "secret"
	// KindAudit asks whether packages with known problems may be installed.
	KindAudit Kind = "audit"
	// KindRegistryWrite asks whether a request may change a registry. [Always]
	// holds for the rest of the command.
	KindRegistryWrite Kind = "registry_write"
	// KindBrowser asks whether a page may be opened in the user's browser. A yes holds for that page alone.
	KindBrowser Kind = "browser"
)

// A Question waits for the user. It holds no sentences, since the terminal and the menu bar
// each word it to suit their layout. Its strings are safe to print.
type Question struct {
	// ID cannot be guessed, so only a client that was shown the question can
	// answer it. The broker sets it, and the Deadline.
	ID       string
	Deadline time.Time

	Kind    Kind
	Project string
	// CommandID and Command are the ID and the command line of the command that asks.
	CommandID, Command string
	// Process and Package are the guest's own account of who asks, and may be empty.
	Process, Package string

	Host string
	// Port is zero where the question is about no port in particular.
	Port uint16
	// Secret is a name, for [KindSecret].
	Secret string
	// SecretFiles are those that the command has read, by the guest's account.
	SecretFiles []string
	// Request is a method and a path. It is set for [KindRegistryWrite], and for [KindNetwork] if a
	// read-only rule names the host. Why then says why that rule does not cover the request.
	Request string
	Why     facts.NotDownload
	// URL is the page, for [KindBrowser].
	URL string
	// Audit has the findings, for [KindAudit].
	Audit *api.AuditReport
}

// An Answer is the user's reply to a question. The zero value is a no.
type Answer uint8

// The answers.
const (
	Deny Answer = iota
	Once
	Always
	// Never is a no that is stored as a deny rule. To any kind but [KindNetwork], it is [Deny].
	Never
)

// Allows reports whether a is a yes.
func (a Answer) Allows() bool { return a == Once || a == Always }

// ForOneCommand returns the same answer, to hold only until the command ends.
func (a Answer) ForOneCommand() Answer {
	if a.Allows() {
		return Once
	}
	return Deny
}

func (a Answer) String() string {
	switch a {
	case Once:
		return "once"
	case Always:
		return "always"
	case Never:
		return "never"
	default:
		return "deny"
	}
}

// The reasons for which [Broker.Ask] says no without an answer.
var (
	ErrNobody     = errors.New("nobody to ask")
	ErrTooMany    = errors.New("too many questions")
	ErrUnanswered = errors.New("no answer")
)

// ErrNotPending is returned for an answer that comes too late, or to no question.
var ErrNotPending = errors.New("the question is no longer open")
