package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/tty"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
)

// statusSkipped says that an apply, a discard or an undo left some file alone.
const statusSkipped = 1

// A selection is some of one command's changes.
type selection struct {
	*app
	// id is empty for the newest command, and dir for the current folder's project.
	id, dir       string
	paths         []string
	dryRun, force bool
}

func (a *app) changesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "changes", Short: "List the commands that changed this project's files, and what is held", Args: takes(0, 0)}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.listChanges(cmd.Context(), *asJSON) }

	show := a.selectionCommand("show [ID] [-- PATH…]", "Show a command's changes as a diff", func(ctx context.Context, s selection) error {
		file, ok := a.out.(*os.File)
		return s.diff(ctx, a.out, ok && term.IsTerminal(int(file.Fd())), false)
	})
	var yes bool
	apply := a.selectionCommand("apply [ID] [-- PATH…]", "Let held changes land", func(ctx context.Context, s selection) error {
		if !yes {
			if err := s.confirmApply(ctx); err != nil {
				return err
			}
		}
		return s.actAndReport(ctx, api.ChangesClient.Apply, "applied", a.out)
	})
	apply.Flags().BoolVarP(&yes, "yes", "y", false, "apply without asking")
	discard := a.selectionCommand("discard [ID] [-- PATH…]", "Drop held changes", func(ctx context.Context, s selection) error {
		return s.actAndReport(ctx, api.ChangesClient.Discard, "discarded", a.out)
	})
	cmd.AddCommand(show, apply, discard)
	return cmd
}

func (a *app) undoCommand() *cobra.Command {
	var yes, dryRun bool
	cmd := a.selectionCommand("undo [ID]", "Put back what a command changed", func(ctx context.Context, s selection) error {
		s.dryRun, s.force = dryRun, yes || dryRun
		return s.undo(ctx)
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "go ahead although git's HEAD has moved")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be put back, and change nothing")
	return cmd
}

// selectionCommand returns a command that takes an id, and paths if its usage names them.
func (a *app) selectionCommand(use, short string, run func(context.Context, selection) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		s, ids, dash := selection{app: a}, args, cmd.ArgsLenAtDash()
		if dash >= 0 {
			ids, s.paths = args[:dash], args[dash:]
		}
		switch takesPaths := strings.Contains(use, "PATH"); {
		case len(ids) > 1, dash >= 0 && !takesPaths:
			return usageError(cmd, fmt.Errorf("usage: %s %s", cmd.Parent().CommandPath(), use))
		case slices.Contains(args, ""), dash >= 0 && len(s.paths) == 0:
			// An unset variable in a script must not come to mean "the newest" or "all".
			return usageError(cmd, errors.New("an ID or a path is empty"))
		case len(ids) == 1 && takesPaths && strings.ContainsAny(ids[0], "./"):
			return hint.Wrap(fmt.Errorf("%q is not an ID", ids[0]), "put -- before paths; `fend changes` lists the IDs")
		case len(ids) == 1:
			s.id = ids[0]
		}
		return run(cmd.Context(), s)
	}}
}

func (s selection) request(caller *api.Caller) *api.ChangesRequest {
	if s.dir != "" {
		caller.Dir = s.dir
	}
	return &api.ChangesRequest{Caller: caller, Id: s.id, Paths: wire.Bytes(s.paths), DryRun: s.dryRun, Force: s.force}
}

// An action is Apply, Discard or Undo.
type action func(api.ChangesClient, context.Context, *api.ChangesRequest, ...grpc.CallOption) (*api.ChangesResult, error)

func (s selection) act(ctx context.Context, do action) (result *api.ChangesResult, err error) {
	err = s.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) (err error) {
		result, err = do(helper.Changes, ctx, s.request(caller))
		return err
	})
	return result, err
}

func (s selection) actAndReport(ctx context.Context, do action, done string, to io.Writer) error {
	result, err := s.act(ctx, do)
	if err != nil {
		return err
	}
	return s.report(to, done, result)
}

func (s selection) diff(ctx context.Context, to io.Writer, terminal, heldOnly bool) error {
	return s.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		request := s.request(caller)
		request.HeldOnly = heldOnly
		stream, err := helper.Changes.Diff(ctx, request)
		if err != nil {
			return err
		}
		painter := diffPainter{colour: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
		return wire.Each(stream.Recv, func(part *api.DiffText) error {
			_, err := io.WriteString(to, painter.paint(part.GetText()))
			return err
		})
	})
}

// confirmApply asks the user. It also sets s.id, so that the answer cannot apply to another command
// that ends in the meantime.
func (s *selection) confirmApply(ctx context.Context) error {
	plan := *s
	plan.dryRun = true
	result, err := plan.act(ctx, api.ChangesClient.Apply)
	if err != nil {
		return err
	}
	if result.GetDoneCount() == 0 {
		if err := s.report(s.out, "applied", result); err != nil {
			return err
		}
		return exitStatus(0)
	}
	s.id = result.GetDone().GetId()
	text := describeDone("would apply", result) + describeSkipped(result)
	prompt := openPrompt(ctx)
	if prompt == nil {
		fmt.Fprint(s.out, text)
		return hint.Wrap(errors.New("nothing was applied, since there is no terminal to ask on"), "add -y to apply without being asked")
	}
	prompt.Say(text)
	answer := s.choose(ctx, prompt, "Apply them? [y]es, show the [d]iff, or [N]o: ", answerApply)
	if prompt.Close(); answer != answerApply {
		s.say.notef("nothing was applied")
		return exitStatus(api.StatusDeclined)
	}
	return nil
}

func (s selection) undo(ctx context.Context) error {
	result, err := s.act(ctx, api.ChangesClient.Undo)
	if err != nil {
		return err
	}
	if moved := result.GetHeadMoved(); moved != "" && s.force {
		s.say.notef("%s", moved)
	} else if moved != "" {
		if err := s.confirmUndo(ctx, result); err != nil {
			return err
		}
		s.id, s.force = result.GetDone().GetId(), true
		if result, err = s.act(ctx, api.ChangesClient.Undo); err != nil {
			return err
		}
	}
	done := "undid"
	if s.dryRun {
		done = "would undo"
	}
	err = s.report(s.out, done, result)
	if why := result.GetDone().GetIncomplete(); why != "" {
		s.say.write("not all of it can be undone: "+why, "")
	}
	if id := result.GetUndoId(); id != "" {
		s.say.notef("`fend undo %s` reverses this", id)
	}
	return err
}

func (s selection) confirmUndo(ctx context.Context, stopped *api.ChangesResult) error {
	prompt := openPrompt(ctx)
	if prompt == nil {
		return hint.Wrap(fmt.Errorf("nothing was undone: %s", stopped.GetHeadMoved()), "add -y to undo all the same")
	}
	prompt.Say(fmt.Sprintf("fend: %s\nUndo %s all the same? [y/N] ", safe(stopped.GetHeadMoved()), nameOf(stopped.GetDone())))
	line, _ := prompt.Line(ctx)
	if prompt.Close(); !strings.EqualFold(line, "y") && !strings.EqualFold(line, "yes") {
		s.say.notef("nothing was undone")
		return exitStatus(api.StatusDeclined)
	}
	return nil
}

// openPrompt returns nil where nobody is there to ask.
func openPrompt(ctx context.Context) *tty.Prompt {
	terminal := tty.Open()
	if terminal == nil || !terminal.Foreground() {
		return nil
	}
	terminal.Close() // no command has a screen to put back
	prompt, _ := terminal.Prompt(ctx)
	return prompt
}
