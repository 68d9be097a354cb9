package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/link"
	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/internal/hint"
)

func changesRequest(action menu.Action) *api.ChangesRequest {
	return &api.ChangesRequest{Caller: link.Caller(action.Project), Id: action.Object}
}

func (a *app) discard(ctx context.Context, helper *api.Client, action menu.Action) error {
	result, err := helper.Changes.Discard(ctx, changesRequest(action))
	if err == nil {
		a.notify(ctx, "fend discarded held changes", result.GetDone().GetCommand())
	}
	return err
}

// undo reports anything short of a whole undo as a failure, which stays in the menu.
func (a *app) undo(ctx context.Context, helper *api.Client, action menu.Action) error {
	result, err := helper.Changes.Undo(ctx, changesRequest(action))
	const details = "Show Diff and Hosts in the command's entry has the details"
	switch {
	case err != nil:
		return err
	case result.GetHeadMoved() != "":
		return hint.Wrap(errors.New("nothing was undone: "+result.GetHeadMoved()), "to undo it all the same, choose Show Diff and Hosts, and undo it there")
	case result.GetSkippedCount() > 0:
		first := result.GetSkipped()[0]
		return hint.Wrap(fmt.Errorf("%d of %d changes were left alone, such as %s: %s",
			result.GetSkippedCount(), result.GetSkippedCount()+result.GetDoneCount(), first.GetPath(), first.GetReason()), details)
	case result.GetDone().GetIncomplete() != "":
		return errors.New("only a part of it was undone: " + result.GetDone().GetIncomplete())
	}
	a.notify(ctx, "fend undid a command", result.GetDone().GetCommand()+"\nTo reverse that, undo “fend undo "+action.Object+"” under Recent Changes.")
	return nil
}
