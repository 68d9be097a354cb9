// Package control is the protocol between the helper and a sandbox's agent. The agent sends
// a version greeting on the control stream, which then carries gRPC over yamux. The helper
// calls [Connect], and the agent [Serve]. The .proto files describe the services: start at
// agent.proto.
package control

import (
	"cmp"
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
const greeting = "fend-agent 002\n"

const (
	// maxAnswer bounds each message that the agent sends.
	maxAnswer = 2 * api.ChunkSize
	// The Ports service has thousands of calls at once, so each may buffer far less.
	maxPortsAnswer = 2 * segmentSize
	portsWindow    = 128 << 10

	muxWindow = 1 << 20
)

// ErrOtherAgent means that the agent's greeting is not that of this version of the protocol.
var ErrOtherAgent = errors.New("the sandbox's agent is not of this version of fend")

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.MaxStreamWindowSize = muxWindow
	// No keep-alives or timeouts: a paused guest is silent for a long time, and the helper
	// checks a running one itself.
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
	// Services reaches the agent's other services, which share the stream of [AgentClient].
	Services grpc.ClientConnInterface
	// parts are closed in order.
	parts []io.Closer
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
	return open(&frameChecker{ReadWriteCloser: stream})
}

// open gives Ports a yamux stream of its own, so that forwarded ports never delay a command's streams.
func open(stream *frameChecker) (*Conn, error) {
	mux, err := yamux.Client(stream, muxConfig())
	if err != nil {
		return nil, err
	}
	c := &Conn{parts: []io.Closer{mux}}
	dial := func(maxMessage int, options ...grpc.DialOption) (*grpc.ClientConn, error) {
		conn, err := mux.Open()
		if err != nil {
			return nil, err
		}
		client, err := localrpc.NewClient(checkedConn{conn, stream}, maxMessage, options...)
		if err == nil {
			c.parts = append(c.parts, client)
		}
		return client, err
	}
	agent, agentErr := dial(maxAnswer)
	ports, portsErr := dial(maxPortsAnswer, grpc.WithStaticStreamWindowSize(portsWindow))
	if err := cmp.Or(agentErr, portsErr); err != nil {
		c.Close()
		return nil, err
	}
	c.AgentClient, c.PortsClient, c.Services = NewAgentClient(agent), NewPortsClient(ports), agent
	return c, nil
}

// Close ends every call, and closes the stream.
func (c *Conn) Close() (err error) {
	for _, part := range c.parts {
		err = errors.Join(err, part.Close())
	}
	return err
}

// Serve greets the helper and serves it, until the stream ends. Each of others registers another service.
func Serve(stream io.ReadWriteCloser, agent AgentServer, ports PortsServer, others ...func(grpc.ServiceRegistrar)) error {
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
	for _, register := range others {
		register(server)
	}
	if err := server.Serve(mux); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
