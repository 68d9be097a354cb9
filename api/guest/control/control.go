// Package control is the agent's service, and its way over a control stream:
// a greeting from the agent, then yamux, and on that gRPC.
package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"
	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/localrpc"
)

// greeting changes whenever a helper and an agent could misunderstand each other.
const greeting = "fend-agent 001\n"

// maxAnswer bounds each message that the agent sends.
const maxAnswer = 2 * api.ChunkSize

// ErrOtherAgent means that the guest greeted in a way that this helper does not know.
var ErrOtherAgent = errors.New("the sandbox's agent is not of this version of fend")

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	// Nothing accepts the streams that a guest opens, so this bounds their buffers.
	config.AcceptBacklog = 4
	config.MaxStreamWindowSize = 1 << 20
	// A paused guest is silent for long, and the helper watches a running one itself.
	config.EnableKeepAlive = false
	config.StreamOpenTimeout = 0
	config.ConnectionWriteTimeout = 24 * time.Hour
	config.LogOutput = io.Discard
	return config
}

// A Conn is the helper's end of a control stream.
type Conn struct {
	AgentClient
	PortsClient
	mux  *yamux.Session
	grpc *grpc.ClientConn
}

// Connect waits for the agent's greeting. It closes stream if it fails.
func Connect(ctx context.Context, stream io.ReadWriteCloser) (_ *Conn, err error) {
	defer func() {
		if err != nil {
			stream.Close()
		}
	}()
	keepOpen := context.AfterFunc(ctx, func() { stream.Close() })
	got := make([]byte, len(greeting))
	_, err = io.ReadFull(stream, got)
	if !keepOpen() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("wait for the agent: %w", err)
	}
	if string(got) != greeting {
		return nil, ErrOtherAgent
	}
	mux, err := yamux.Client(stream, muxConfig())
	if err != nil {
		return nil, err
	}
	rpcStream, err := mux.Open()
	if err != nil {
		return nil, err
	}
	client, err := localrpc.NewClient(rpcStream, maxAnswer)
	if err != nil {
		return nil, err
	}
	return &Conn{AgentClient: NewAgentClient(client), PortsClient: NewPortsClient(client), mux: mux, grpc: client}, nil
}

// Close ends every call, and closes the stream.
func (c *Conn) Close() error { return errors.Join(c.mux.Close(), c.grpc.Close()) }

// Serve greets the helper and serves it, until the stream ends.
func Serve(stream io.ReadWriteCloser, agent AgentServer, ports PortsServer) error {
	if _, err := io.WriteString(stream, greeting); err != nil {
		return err
	}
	mux, err := yamux.Server(stream, muxConfig())
	if err != nil {
		return err
	}
	server := localrpc.NewServer(api.MaxMessage)
	RegisterAgentServer(server, agent)
	RegisterPortsServer(server, ports)
	if err := server.Serve(mux); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
