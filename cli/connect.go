package cli

import (
	"context"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/reach"
	"github.com/fend-dev/fend/internal/wire"
)

// A request is one exchange with the helper.
type request func(ctx context.Context, helper *api.Client, caller *api.Caller) error

// call makes a request, with a new helper if none runs or the running one retires.
func (a *app) call(ctx context.Context, do request) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	caller, err := a.caller()
	if err != nil {
		return err
	}
	return reach.Call(ctx, paths, func(helper *api.Client) error { return do(ctx, helper, caller) })
}

func (a *app) caller() (*api.Caller, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("find the current folder: %w", err), "it may have been deleted: cd into one that exists")
	}
	if !utf8.ValidString(dir) {
		return nil, hint.Wrap(fmt.Errorf("the current folder's path %q is not UTF-8", dir), "rename the folder")
	}
	program, _ := os.Executable() // without it, the helper still checks its own folder
	return &api.Caller{Dir: dir, Here: a.here, Environ: wire.Bytes(hostEnviron()), Version: api.Version, Program: []byte(program)}, nil
}
