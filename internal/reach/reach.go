// Package reach connects fend's own clients to the helper. It starts a helper if none runs, through
// launchd or systemd if it is registered there, and retries if the running one is exiting. Start with
// [Call].
package reach

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

// attempts allows for an old helper retiring, and for another client then
// starting the old one again.
const attempts = 4

// Call makes a request, with a new helper if none runs or the running one retires.
func Call(ctx context.Context, paths api.Paths, do func(*api.Client) error) error {
	for attempt := 1; ; attempt++ {
		helper, err := api.Dial(ctx, paths)
		if errors.Is(err, api.ErrNotRunning) {
			if err = start(ctx, paths); err == nil {
				helper, err = api.Dial(ctx, paths)
			}
		}
		if errors.Is(err, api.ErrNotRunning) && attempt < attempts {
			continue
		}
		if err != nil {
			return explainAbsence(err, paths)
		}
		err = do(helper)
		helper.Close()
		if !isExiting(helper, err) || attempt == attempts {
			return err
		}
		if err := awaitEnd(ctx, paths, helper.PID); err != nil {
			return err
		}
	}
}

// isExiting reports whether a call failed because the helper is on its way out.
func isExiting(helper *api.Client, err error) bool {
	return api.FailureOf(err).GetRetiring() || (status.Code(err) == codes.Unavailable && !helper.Answered())
}

func explainAbsence(err error, paths api.Paths) error {
	if !errors.Is(err, api.ErrNotRunning) {
		return err
	}
	return hint.Wrap(errors.New("the helper ends as soon as it starts"), "%s may say why", paths.Diagnostics())
}

// Explain turns an error of the API into cause and remedy.
func Explain(err error) error {
	if failure := api.FailureOf(err); failure != nil {
		return hint.Wrap(errors.New(status.Convert(err).Message()), "%s", failure.GetHint())
	}
	switch status.Code(err) {
	case codes.Unavailable:
		return hint.Wrap(errors.New("the connection to the helper was lost: it crashed or was killed, and its sandboxes ended with it"),
			"run the command again, which starts a new one; helper.log in FEND_HOME may say more")
	case codes.Unimplemented:
		return hint.Wrap(errors.New("the running helper is older than this fend"), "run `fend daemon stop`")
	case codes.ResourceExhausted:
		return hint.Wrap(errors.New(status.Convert(err).Message()), "shorten the command line or the environment")
	default:
		return err
	}
}
