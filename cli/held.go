package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/tty"
	"github.com/fend-dev/fend/internal/reach"
)

// An answer to the question about held changes.
type answer int

const (
	answerLeave answer = iota
	answerApply
	answerDiscard
	answerDiff
)

var answers = map[string]answer{
	"": answerLeave, "n": answerLeave, "no": answerLeave, "leave": answerLeave,
	"y": answerApply, "yes": answerApply, "apply": answerApply,
	"d": answerDiff, "diff": answerDiff, "x": answerDiscard, "discard": answerDiscard,
}

// noteHeld records a set of held changes, replacing any earlier report of the same set.
func (s *session) noteHeld(held *api.Held) {
	s.held = append(slices.DeleteFunc(s.held, func(h *api.Held) bool { return h.GetId() == held.GetId() && h.GetProject() == held.GetProject() }), held)
}

// askAboutHeld asks about the changes that a command left held, once it has ended.
func (a *app) askAboutHeld(ctx context.Context, s *session) {
	if len(s.held) == 0 {
		return
	}
	asking := s.asker.open(ctx, "held")
	for _, held := range s.held {
		changes := selection{app: a, id: held.GetId()}
		if !isCurrentProject(held.GetProject()) {
			changes.dir = held.GetProject()
		}
		var err error
		switch changes.askAbout(asking, s, held.GetSummary()) {
		case answerApply:
			err = changes.actAndReport(ctx, api.ChangesClient.Apply, "fend: applied", a.say.to)
		case answerDiscard:
			err = changes.actAndReport(ctx, api.ChangesClient.Discard, "fend: discarded", a.say.to)
		default:
			fmt.Fprintln(a.say.to, "hint:", changes.applyHint())
		}
		if _, said := errors.AsType[exitStatus](err); err != nil && !said {
			a.say.failure(reach.Explain(err))
			fmt.Fprintln(a.say.to, "hint:", changes.applyHint())
		}
	}
}

func (s selection) askAbout(ctx context.Context, ended *session, summary string) answer {
	var prompt *tty.Prompt
	if ended.Terminal != nil && ended.Terminal.Foreground() && !ended.terminating.Load() && ctx.Err() == nil {
		prompt, _ = ended.Terminal.Prompt(ctx)
	}
	if prompt == nil || !s.say.terminal {
		s.say.tell(&api.Notice{Text: summary, Urgent: true})
	}
	if prompt == nil {
		return answerLeave
	}
	defer prompt.Close()
	// The prompt has undone whatever the command did to hide text.
	(&printer{to: promptWriter{prompt}}).write(summary, "")
	return s.choose(ctx, prompt, "Apply them? [y]es, show the [d]iff, [x] discard, or [N]o, leave them held: ", answerApply, answerDiscard)
}

// choose shows the diff as often as it is asked for, and returns answerLeave or one of offered.
func (s selection) choose(ctx context.Context, prompt *tty.Prompt, question string, offered ...answer) answer {
	for {
		prompt.Say(question)
		line, err := prompt.Line(ctx)
		if err != nil {
			return answerLeave
		}
		switch given, known := answers[strings.ToLower(line)]; {
		case given == answerDiff:
			if err := s.diff(ctx, promptWriter{prompt}, true, true); ctx.Err() != nil {
				return answerLeave
			} else if err != nil {
				(&printer{to: promptWriter{prompt}}).failure(reach.Explain(err))
			}
		case known && given == answerLeave, slices.Contains(offered, given):
			return given
		}
	}
}

type promptWriter struct{ *tty.Prompt }

func (w promptWriter) Write(text []byte) (int, error) {
	w.Say(string(text))
	return len(text), nil
}

func isCurrentProject(root string) bool {
	project, err := os.Stat(root)
	dir, _ := os.Getwd()
	for dir, _ = filepath.EvalSymlinks(dir); err == nil; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, project) {
			return true
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return root == ""
}

func (s selection) applyHint() string {
	first, fend := "", "fend"
	if s.dir != "" {
		// The command chose this name. Fish reads a backslash between quotes, so it goes outside them.
		first = "after `cd '" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(s.dir) + "'`, "
	} else if s.here {
		fend = "fend --here"
	}
	return safe(fmt.Sprintf("%s`%s changes show %s` shows them, and `%[2]s changes apply %[3]s` lets them land", first, fend, s.id))
}
