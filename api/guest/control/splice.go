package control

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"

	"github.com/fend-dev/fend/internal/panics"
)

// A SegmentStream is either end of a call of the Ports service's Connect.
type SegmentStream interface {
	Send(*Segment) error
	Recv() (*Segment, error)
}

const segmentSize = 32 << 10

// Splice joins conn to stream until both directions have ended, one has failed,
// or ctx is done. It closes conn, with a reset unless all went well. The caller
// must then end the call, which ends the goroutines that wait on it.
func Splice(ctx context.Context, conn *net.TCPConn, stream SegmentStream) error {
	defer conn.Close()
	results := make(chan error, 2)
	go func() { results <- panics.Catch(func() error { return sendSegments(conn, stream) }) }()
	go func() { results <- panics.Catch(func() error { return receiveSegments(conn, stream) }) }()
	for range 2 {
		var err error
		select {
		case err = <-results:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			_ = conn.SetLinger(0)
			return err
		}
	}
	return nil
}

func sendSegments(conn *net.TCPConn, stream SegmentStream) error {
	buffer := make([]byte, segmentSize)
	for {
		n, readErr := conn.Read(buffer)
		end := errors.Is(readErr, io.EOF)
		if readErr != nil && !end {
			return readErr
		}
		// io.EOF means that the call has ended. Let receiveSegments read what the other side has
		// already sent.
		if err := stream.Send(&Segment{Data: bytes.Clone(buffer[:n]), End: end}); end || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func receiveSegments(conn *net.TCPConn, stream SegmentStream) error {
	for {
		segment, err := stream.Recv()
		if err != nil {
			return err
		}
		if _, err := conn.Write(segment.GetData()); err != nil {
			return err
		}
		if segment.GetEnd() {
			return conn.CloseWrite()
		}
	}
}
