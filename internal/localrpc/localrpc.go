// Package localrpc sets gRPC up for streams that never leave the machine.
package localrpc

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	// Fixed windows spare the pings by which gRPC would estimate them.
	streamWindow = 1 << 20
	connWindow   = 4 << 20
	bufferSize   = 128 << 10
	maxHeaders   = 64 << 10
	// Callers bound their calls themselves.
	handshakeTimeout = time.Hour
)

// NewClient returns a client that speaks over conn, and over nothing else.
func NewClient(conn net.Conn, maxMessage int) (*grpc.ClientConn, error) {
	unused := make(chan net.Conn, 1)
	unused <- conn
	client, err := grpc.NewClient("passthrough:///fend",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			select {
			case conn := <-unused:
				return conn, nil
			default:
				return nil, errors.New("the connection was lost")
			}
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: neverAgain, MinConnectTimeout: handshakeTimeout}),
		grpc.WithIdleTimeout(0),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connWindow),
		grpc.WithWriteBufferSize(bufferSize),
		grpc.WithMaxHeaderListSize(maxHeaders),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
	)
	if err != nil {
		conn.Close()
		return nil, err
	}
	client.Connect()
	return client, nil
}

var neverAgain = backoff.Config{BaseDelay: time.Hour, Multiplier: 1, MaxDelay: time.Hour}

// NewServer returns a server for clients made by [NewClient].
func NewServer(maxMessage int, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.WriteBufferSize(bufferSize),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.ConnectionTimeout(handshakeTimeout),
	)...)
}
