package app

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/desktop"
	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// dialogGrace is added to a dialog's own timeout, so that the helper's deadline comes first.
	dialogGrace = 10 * time.Second
	offerTime   = 10 * time.Minute
	// reminderGap is the least time between two notifications of questions that got no dialog.
	reminderGap = 30 * time.Second
)

// An asker is the state of the one dialog that may be open.
type asker struct {
	// close is nil unless a dialog is open. question is the id of the dialog's question, and is empty
	// for the offer to put fend on the PATH.
	close    context.CancelFunc
	question string
	// shown has the waiting questions that have had their dialog.
	shown    map[string]bool
	reminded time.Time
}

// ask closes the open dialog if its question no longer waits, and opens one for the next question.
func (a *app) ask(ctx context.Context) {
	waiting := func(id string) bool {
		return slices.ContainsFunc(a.state.Questions, func(q *api.Question) bool { return q.GetId() == id })
	}
	maps.DeleteFunc(a.asker.shown, func(id string, _ bool) bool { return !waiting(id) })
	next := slices.IndexFunc(a.state.Questions, func(q *api.Question) bool { return !a.asker.shown[q.GetId()] })
	switch {
	case a.asker.close == nil:
		if next >= 0 {
			a.askQuestion(ctx, a.state.Questions[next])
		}
	case a.asker.question == "":
		// A question has a deadline, so it replaces the offer, which is also in the menu.
		if next >= 0 {
			a.asker.close()
		}
	case !waiting(a.asker.question):
		a.asker.close()
	}
}

// open shows a dialog, and calls done in the loop unless the app closed it.
func (a *app) open(ctx context.Context, question string, dialog desktop.Dialog, done func(grant string, err error)) {
	showing, cancel := context.WithCancel(ctx)
	a.asker.close, a.asker.question = cancel, question
	a.tasks.Go(func() {
		defer cancel()
		grant, err := desktop.Ask(showing, dialog)
		withdrawn := showing.Err() != nil
		a.inLoop(ctx, func() {
			a.asker.close = nil
			if !withdrawn {
				done(grant, err)
			}
		})
	})
}

func (a *app) askQuestion(ctx context.Context, q *api.Question) {
	a.asker.shown[q.GetId()] = true
	prompt := menu.PromptFor(q, a.state.Home)
	dialog := desktop.Dialog{Text: prompt.Text(), Refusal: menu.Deny, Timeout: time.Until(time.Unix(0, q.GetDeadline())) + dialogGrace}
	answers := map[string]api.AnswerRequest_Answer{}
	for _, grant := range prompt.Grants {
		dialog.Grants, answers[grant.Title] = append(dialog.Grants, grant.Title), grant.Answer
	}
	a.open(ctx, q.GetId(), dialog, func(grant string, err error) {
		if err == nil {
			// If the user chose no grant, the map gives the zero answer, which is a no.
			a.act(ctx, menu.Action{Verb: menu.Answer, Object: q.GetId(), Answer: answers[grant]})
			return
		}
		// The user has said nothing, and can still answer in the menu or the terminal.
		if time.Since(a.asker.reminded) > reminderGap {
			a.asker.reminded = time.Now()
			a.logger.Warn("dialog not shown", "error", err, "hint", hint.Of(err))
			a.tasks.Go(func() { a.notify(ctx, "A question is waiting in fend's menu", prompt.Headline) })
		}
	})
}

func (a *app) offerCommand(ctx context.Context) {
	a.open(ctx, "", desktop.Dialog{
		Text:    "Put fend on the PATH?\n\nThis creates the link /usr/local/bin/fend, so that you can type “fend npm install” in a terminal.",
		Refusal: "Not Now", Grants: []string{"Create Link"}, Timeout: offerTime,
	}, func(grant string, _ error) {
		if grant != "" {
			a.act(ctx, menu.Action{Verb: menu.InstallCommand})
		}
	})
}
