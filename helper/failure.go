package helper

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/variables"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
)

// errStopping ends a call as the helper's end would, only sooner.
var errStopping = status.Error(codes.Unavailable, "the helper has stopped")

// Handlers return plain errors, and these give each its remedy on the wire.

func (s *server) unaryFailure(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	defer s.callEnded()
	var response any
	err := isolate(ctx, func(ctx context.Context) (err error) {
		response, err = handler(ctx, req)
		return err
	})
	if err != nil {
		return nil, s.failure(err)
	}
	return response, nil
}

func (s *server) streamFailure(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	defer s.callEnded()
	// Until this, the client may take a lost connection for a call that never began.
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	return s.failure(isolate(stream.Context(), func(ctx context.Context) error { return handler(srv, streamIn{stream, ctx}) }))
}

// isolate serves a call so that a panic in any of its goroutines ends that call alone.
func isolate(ctx context.Context, serve func(context.Context) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	ctx = panics.WithHandler(ctx, end)
	return panics.Wait(ctx, func() error { return serve(ctx) })
}

type streamIn struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamIn) Context() context.Context { return s.ctx }

func (s *server) failure(err error) error {
	if err == nil || errors.Is(err, errStopping) {
		return err
	}
	err = explainFull(err, s.paths)
	failure := &api.Failure{Hint: validText(hint.Of(err)), Retiring: errors.Is(err, errRetiring)}
	if conflict, ok := errors.AsType[*variables.ConflictError](err); ok {
		failure.Conflicts = conflict.Conflicts
	}
	detailed, detailErr := status.New(codes.FailedPrecondition, validText(err.Error())).WithDetails(failure)
	if detailErr != nil {
		return detailErr
	}
	return detailed.Err()
}

// validText is for what may quote a path or a file: protobuf takes only UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// explainFull gives a full disk its remedy, wherever it was met.
func explainFull(err error, paths api.Paths) error {
	if hint.Of(err) != "" || (!errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT)) {
		return err
	}
	return hint.Wrap(fmt.Errorf("the disk that holds %s is full: %w", paths.Home, err),
		"free some space there (a first run needs about 2 GB), or set FEND_HOME to a folder on another disk")
}
