package command

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/wire"
)

// These bound a program that fend runs in the sandbox for itself.
const (
	ownProgramTimeout = 10 * time.Minute
	maxOwnOutput      = 32 << 20
)

var errOwnOutput = errors.New("the sandbox's answer is too large")

// runOwnProgram runs a program of fend's beside the command, and returns its output.
// It has no variables, and the project's protections hold for it.
func (c *leased) runOwnProgram(ctx context.Context, lease *sandbox.Lease, argv []string) ([]byte, error) {
	var stdout boundedBuffer
	exit, err := c.execOwnProgram(ctx, lease, argv, nil, &stdout)
	if err != nil {
		return nil, err
	}
	c.completeCopy(exit)
	return stdout.Bytes(), nil
}

type boundedBuffer struct{ bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxOwnOutput {
		return 0, errOwnOutput
	}
	return b.Buffer.Write(p)
}

// execOwnProgram is runOwnProgram with streams, of which stdin may be nil. It fails unless the status is 0.
func (c *leased) execOwnProgram(ctx context.Context, lease *sandbox.Lease, argv []string, stdin io.Reader, stdout io.Writer) (*api.Exit, error) {
	ctx, cancel := context.WithTimeout(ctx, ownProgramTimeout)
	defer cancel()
	agent, err := lease.Exec(ctx)
	if err != nil {
		return nil, lease.Explain(err)
	}
	stdio := &api.Stdio{}
	if stdin == nil {
		stdio.Stdin = api.Stdio_KIND_NULL
	}
	// If this fails, Recv says why.
	_ = agent.Send(&control.ExecRequest{Request: &control.ExecRequest_Start{Start: &control.ExecStart{
		Id: rand.Text(), Argv: wire.Bytes(argv), Dir: "/", Umask: 0o022, Link: uint32(guest.SharedLink), Stdio: stdio,
		Guard: &control.Guard{DenyWrite: c.guard.Rules.GetDenyWrite(), Protected: c.guard.Rules.GetProtected()},
	}}})
	if stdin != nil {
		go panics.Guard(ctx, func() { sendStdin(agent, stdin) })() // ends with stdin, or with the program
	}
	var stderr boundedBuffer
	for {
		output, err := agent.Recv()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, lease.Explain(err)
		}
		if _, err = stderr.Write(output.GetStderr()); err == nil && len(output.GetStdout()) > 0 {
			_, err = stdout.Write(output.GetStdout())
		}
		switch exit := output.GetExit(); {
		case err != nil:
			return nil, err
		case exit == nil:
		case exit.GetStatus() != 0:
			return nil, fmt.Errorf("status %d: %s", exit.GetStatus(), safetext.Line(strings.TrimSpace(stderr.String()+exit.GetReason()), 300))
		default:
			return exit, nil
		}
	}
}

func sendStdin(agent control.Agent_ExecClient, stdin io.Reader) {
	send := func(input *api.Input) error {
		return agent.Send(&control.ExecRequest{Request: &control.ExecRequest_Input{Input: input}})
	}
	for {
		chunk := make([]byte, 32<<10)
		n, err := stdin.Read(chunk)
		if n > 0 && send(&api.Input{Input: &api.Input_Stdin{Stdin: chunk[:n]}}) != nil {
			return
		}
		if err != nil {
			_ = send(&api.Input{Input: &api.Input_Close{Close: api.Input_STREAM_STDIN}})
			return
		}
	}
}
