// Package pages decides which pages a command may open in the user's browser: its own forwarded ports
// at once, and an https page if the user agrees. Start with [Opener.Request].
package pages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
)

const (
	// These count every request, whatever comes of it.
	maxInMinute, maxInAll = 5, 50
	// portWait is for a script that opens its page first, and then starts its server.
	portWait, portPoll = 15 * time.Second, 20 * time.Millisecond
)

// A Budget bounds the requests of a command, together with those of all that it
// starts. The zero value is ready.
type Budget struct {
	mu       sync.Mutex
	requests []time.Time
	exceeded bool

	// asking is held while a question is open. declined is set once one was refused or went unanswered.
	asking   sync.Mutex
	declined bool
}

// take reports whether there is room for a request. first is set for the first request that is refused.
func (b *Budget) take() (ok, first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.requests); n == maxInAll || n >= maxInMinute && time.Since(b.requests[n-maxInMinute]) < time.Minute {
		first, b.exceeded = !b.exceeded, true
		return false, first
	}
	b.requests = append(b.requests, time.Now())
	return true, false
}

// A Command is what an [Opener] needs of one.
type Command struct {
	Budget *Budget
	// HostPort returns where a port of this very command is forwarded to, or zero.
	HostPort func(port uint16) uint16
	// Judge returns the verdict of the command's network policy.
	Judge func(netpolicy.Call) netpolicy.Verdict
	// Ask completes the question, and puts it to the user.
	Ask    func(context.Context, questions.Question) (questions.Answer, error)
	Open   func(url string)
	Notify func(...facts.Fact)
}

// An Opener takes the requests of one command.
type Opener struct {
	cmd Command
	// life outlasts the command's processes, and ended is closed once those are gone.
	life    context.Context
	abandon context.CancelFunc
	ended   chan struct{}
	work    sync.WaitGroup
}

// NewOpener returns an opener whose questions are withdrawn when ctx ends.
func NewOpener(ctx context.Context, cmd Command) *Opener {
	o := &Opener{cmd: cmd, ended: make(chan struct{})}
	o.life, o.abandon = context.WithCancel(ctx)
	return o
}

// Request returns at once, as a desktop's opener does. Its error depends on the
// URL and the budget alone, so it tells the sandbox nothing about the host.
// secretFiles are those that the command has read. Both arguments are hostile.
func (o *Opener) Request(address string, secretFiles []string) error {
	if ok, first := o.cmd.Budget.take(); !ok {
		err := fmt.Errorf("a command can ask for %d pages in a minute, and for %d in all", maxInMinute, maxInAll)
		if first {
			o.work.Go(panics.Guard(o.life, func() { o.cmd.Notify(facts.PageRequestRefused{Err: err}) }))
		}
		return err
	}
	page, err := parse(address)
	if err != nil {
		o.work.Go(panics.Guard(o.life, func() { o.cmd.Notify(facts.PageRequestRefused{URL: safetext.Line(address, 300), Err: err}) }))
		return err
	}
	q := questions.Question{Kind: questions.KindBrowser}
	for _, file := range secretFiles[:min(len(secretFiles), 3)] {
		q.SecretFiles = append(q.SecretFiles, safetext.Line(file, 100))
	}
	o.work.Go(panics.Guard(o.life, func() { o.open(page, q) }))
	return nil
}

// End must be called after the last request. A program may exit as soon as it has asked for a page, so End
// waits for the user's answer, unless the command was interrupted.
func (o *Opener) End(interrupted bool) {
	defer o.abandon()
	if close(o.ended); interrupted {
		o.abandon()
	}
	o.work.Wait()
}

func (o *Opener) open(page Page, q questions.Question) {
	reason := o.cmd.Judge(page.Call).Reason
	if page.isLocal() {
		port := o.awaitPort(page.Port)
		if port == 0 {
			o.cmd.Notify(facts.PagePortNotForwarded{URL: page.String(), Port: page.Port})
			return
		}
		// A local page could redirect the browser anywhere, so in mode off the user is asked first.
		if page = page.forwardedTo(port); reason != (netpolicy.Reason{Kind: netpolicy.ByMode, Mode: netpolicy.ModeOff}) {
			o.cmd.Open(page.String())
			return
		}
	} else if reason.Kind == netpolicy.ByDenyRule {
		o.cmd.Notify(facts.PageDenied{URL: page.String(), Rule: reason.String()})
		return
	}
	o.ask(page, q)
}

func (o *Opener) awaitPort(port uint16) uint16 {
	for deadline := time.Now().Add(portWait); time.Now().Before(deadline); {
		select {
		case <-o.ended:
			return 0
		case <-time.After(portPoll):
		}
		if hostPort := o.cmd.HostPort(port); hostPort != 0 {
			return hostPort
		}
	}
	return 0
}

func (o *Opener) ask(page Page, q questions.Question) {
	budget := o.cmd.Budget
	budget.asking.Lock()
	defer budget.asking.Unlock()
	if budget.declined {
		o.cmd.Notify(facts.PageAfterRefusal{URL: page.String()})
		return
	}
	q.Host, q.URL = page.Target(), page.String()
	if page.Port != defaultPorts[page.Scheme] {
		q.Port = page.Port
	}
	switch answer, err := o.cmd.Ask(o.life, q); {
	case answer.Allows():
		o.cmd.Open(q.URL)
	case slices.Contains([]error{questions.ErrNobody, questions.ErrTooMany}, err):
		o.cmd.Notify(facts.PageNeedsUser{URL: q.URL})
	case errors.Is(err, questions.ErrUnanswered):
		o.cmd.Notify(facts.PageUnanswered{URL: q.URL})
		fallthrough
	default:
		budget.declined = true
	}
}
