package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/variables"
	"github.com/fend-dev/fend/helper/viewer"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/wire"
)

func (b *Backend) interceptUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	defer b.CallEnded()
	leave, err := b.Versions.admit(info.FullMethod, req)
	if err != nil {
		return nil, b.failure(err)
	}
	defer leave()
	var response any
	err = isolate(ctx, func(ctx context.Context) (err error) {
		response, err = handler(ctx, req)
		return err
	})
	if err != nil {
		return nil, b.failure(err)
	}
	return response, nil
}

func (b *Backend) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	defer b.CallEnded()
	// Send the headers at once. Until they arrive, a client that loses its connection assumes that the
	// call never began, and retries it.
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	checked := &checkedStream{ServerStream: stream, versions: b.Versions, method: info.FullMethod}
	defer checked.leave()
	return b.failure(isolate(stream.Context(), func(ctx context.Context) error {
		checked.ctx = ctx
		return handler(service, checked)
	}))
}

// isolate serves a call so that a panic in any of its goroutines ends that call alone.
func isolate(ctx context.Context, serve func(context.Context) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	ctx = panics.WithHandler(ctx, end)
	return panics.Wait(ctx, func() error { return serve(ctx) })
}

// A checkedStream checks the version in its first request.
type checkedStream struct {
	grpc.ServerStream
	ctx      context.Context
	versions *VersionCheck
	method   string
	// admitted holds the function that stops counting this call as active. It is nil before the first request.
	admitted atomic.Pointer[func()]
}

func (s *checkedStream) Context() context.Context { return s.ctx }

func (s *checkedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil || s.admitted.Load() != nil {
		return err
	}
	leave, err := s.versions.admit(s.method, request)
	if err == nil {
		s.admitted.Store(&leave)
	}
	return err
}

// SendMsg stops counting the call as active before it sends a command's exit status, so that the
// client's next call finds the helper idle.
func (s *checkedStream) SendMsg(message any) error {
	if response, ok := message.(*api.RunResponse); ok && response.GetOutput().GetExit() != nil {
		s.leave()
	}
	return s.ServerStream.SendMsg(message)
}

func (s *checkedStream) leave() {
	if leave := s.admitted.Load(); leave != nil {
		(*leave)()
	}
}

// failure turns a handler's plain error into a status that carries its remedy.
func (b *Backend) failure(err error) error {
	if err == nil || errors.Is(err, errStopping) {
		return err
	}
	err = ExplainFullDisk(err, b.Paths)
	failure := &api.Failure{Hint: wire.Text(hint.Of(err)), Retiring: errors.Is(err, errRetiring) || errors.Is(err, viewer.ErrClosed)}
	if conflict, ok := errors.AsType[*variables.ConflictError](err); ok {
		failure.Conflicts = conflict.Conflicts
	}
	detailed, detailErr := status.New(codes.FailedPrecondition, wire.Text(err.Error())).WithDetails(failure)
	if detailErr != nil {
		return detailErr
	}
	return detailed.Err()
}

// ExplainFullDisk adds a remedy to an error that comes from a full disk.
func ExplainFullDisk(err error, paths api.Paths) error {
	if hint.Of(err) != "" || (!errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT)) {
		return err
	}
	return hint.Wrap(fmt.Errorf("the disk that holds %s is full: %w", paths.Home, err),
		"free some space there (a first run needs about 2 GB), or set FEND_HOME to a folder on another disk")
}
