//go:build linux

package copies

import (
	"errors"

	"github.com/fend-dev/fend/api/guest/control"
)

// A release is a request to give a folder back to the host, before a command moves or removes it.
type release struct {
	path string
	done chan bool
}

// Release returns once the host has a whole copy of a folder, and has dropped it.
func (s *Server) Release(rel string) error {
	asked := release{rel, make(chan bool, 1)}
	if s.releases <- asked; !<-asked.done {
		return errors.New("the host could not complete its copy")
	}
	return nil
}

// Releases sends each release to the helper, and waits for its answer before the next.
func (s *Server) Releases(stream control.Copies_ReleasesServer) error {
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case asked := <-s.releases:
			_ = stream.Send(&control.StoredFolder{Path: asked.path}) // Recv fails too
			answer, err := stream.Recv()
			if asked.done <- answer.GetDone(); err != nil {
				return err
			}
		}
	}
}
