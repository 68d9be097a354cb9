package history

import (
	"context"
	"sync"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/panics"
)

// Streams passes each sandbox's batches to the recordings of its commands. Its zero value is ready.
type Streams struct {
	mu sync.Mutex
	// sandboxes is keyed by the context that ends when the sandbox stops.
	sandboxes map[context.Context]*stream
}

type stream struct {
	open       bool
	recordings map[string]*Recording
}

// Join has the recording follow the command id, until leave is called. life ends with the
// sandbox. broken is told if the sandbox breaks the protocol, after which its writes fail.
func (s *Streams) Join(life context.Context, agent control.FilesClient, id string, recording *Recording, broken func(error)) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.sandboxes[life]
	if st == nil {
		if s.sandboxes == nil {
			s.sandboxes = map[context.Context]*stream{}
		}
		st = &stream{recordings: map[string]*Recording{}}
		s.sandboxes[life] = st
		context.AfterFunc(life, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.sandboxes, life)
		})
	}
	st.recordings[id] = recording
	if !st.open {
		st.open = true
		go panics.Guard(life, func() { s.serve(life, agent, st, broken) })() // ends with the sandbox
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(st.recordings, id)
	}
}

func (s *Streams) serve(life context.Context, agent control.FilesClient, st *stream, broken func(error)) {
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		st.open = false
	}()
	batches, err := agent.Changes(ctx)
	for err == nil {
		var batch *control.ChangeBatch
		if batch, err = batches.Recv(); err != nil {
			return
		}
		s.mu.Lock()
		recording := st.recordings[batch.GetCommandId()]
		s.mu.Unlock()
		answer := &control.BatchAnswer{Number: batch.GetNumber(), Full: true}
		if recording != nil {
			if answer, err = recording.Accept(batch); err != nil {
				broken(err)
				return
			}
		}
		err = batches.Send(answer)
	}
}
