// Package localrpc configures gRPC for connections within one machine: from a client to the helper,
// and from the helper to a sandbox. Start with [NewClient] and [NewServer].
package localrpc

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
)

const (
	// With fixed flow-control windows, gRPC sends no pings to estimate their size.
	streamWindow = 1 << 20
	connWindow   = 4 << 20
	// One read or write carries a full chunk of a stream, with its framing.
	bufferSize = 256 << 10
	maxHeaders = 64 << 10
	// In effect no timeout, since each caller sets its own deadline.
	handshakeTimeout = time.Hour
)

// NewClient returns a client that uses conn. It does not reconnect if conn is lost.
func NewClient(conn net.Conn, maxMessage int, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	unused := make(chan net.Conn, 1)
	unused <- conn
	readBuffer := 0 // a yamux stream is buffered already
	if socket, ok := conn.(*net.UnixConn); ok {
		readBuffer = bufferSize
		enlargeBuffers(socket)
	}
	client, err := grpc.NewClient("passthrough:///fend", append([]grpc.DialOption{
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			select {
			case conn := <-unused:
				return conn, nil
			default:
				return nil, errors.New("the connection was lost")
			}
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		HandshakeWithin(handshakeTimeout),
		grpc.WithIdleTimeout(0),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connWindow),
		grpc.WithWriteBufferSize(bufferSize),
		grpc.WithReadBufferSize(readBuffer),
		experimental.WithBufferPool(&buffers),
		grpc.WithMaxHeaderListSize(maxHeaders),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage), grpc.ForceCodecV2(codec{})),
	}, options...)...)
	if err != nil {
		conn.Close()
		return nil, err
	}
	client.Connect()
	return client, nil
}

// enlargeBuffers gives a socket room for several chunks, as far as the system allows.
func enlargeBuffers(socket *net.UnixConn) {
	_, _ = socket.SetReadBuffer(streamWindow), socket.SetWriteBuffer(streamWindow) // small ones are only slower
}

// HandshakeWithin makes a client's calls fail if the server has not answered the handshake within limit.
func HandshakeWithin(limit time.Duration) grpc.DialOption {
	// gRPC waits for the longer of the backoff delay and MinConnectTimeout, so set both.
	retry := backoff.Config{BaseDelay: limit, Multiplier: 1, MaxDelay: limit}
	return grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: limit})
}

// NewServer returns a server for clients made by [NewClient].
func NewServer(maxMessage int, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.WriteBufferSize(bufferSize),
		experimental.BufferPool(&buffers),
		grpc.ForceServerCodecV2(codec{}),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.ConnectionTimeout(handshakeTimeout),
	}, options...)...)
}
