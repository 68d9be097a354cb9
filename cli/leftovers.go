package cli

import (
	"context"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/reach"
	"github.com/fend-dev/fend/internal/safetext"
)

// askAboutLeftovers asks about what a command made in its scratch workspace, once it has ended.
func (a *app) askAboutLeftovers(ctx context.Context, s *session) {
	if s.leftovers == nil {
		return
	}
	if !s.agrees(ctx, s.leftovers.GetQuestion()) {
		a.say.tell(s.leftovers.GetKept())
		return
	}
	err := a.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		response, err := helper.MoveLeftovers(ctx, &api.MoveLeftoversRequest{Caller: caller, Id: s.leftovers.GetId()})
		for _, notice := range response.GetNotices() {
			a.say.tell(notice)
		}
		return err
	})
	if err != nil {
		a.say.failure(reach.Explain(err))
	}
}

// agrees is false at once where nobody is there to ask, or fend was told to end.
func (s *session) agrees(ctx context.Context, question string) bool {
	ctx = s.asker.open(ctx, "leftovers")
	if s.Terminal == nil || !s.Terminal.Foreground() || s.terminating.Load() {
		return false
	}
	prompt, err := s.Terminal.Prompt(ctx)
	if err != nil {
		return false
	}
	defer prompt.Close()
	prompt.Say("fend: " + safetext.Lines(question, 4*maxLine) + " [y/N] ")
	line, err := prompt.Line(ctx)
	if err != nil {
		prompt.Say("\n")
	}
	return strings.EqualFold(line, "y") || strings.EqualFold(line, "yes")
}
