//go:build linux

package workspace

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

// A lockStream carries requests to the helper, one at a time. They wait until the helper has opened it.
type lockStream struct {
	calls chan lockCall
	// ended is closed when no request can be answered any more.
	ended chan struct{}
	end   func()
}

type lockCall struct {
	request *control.LockRequest
	// answer gets nil if the stream has ended.
	answer chan *control.LockAnswer
}

func newLockStream() *lockStream {
	s := &lockStream{calls: make(chan lockCall), ended: make(chan struct{})}
	s.end = sync.OnceFunc(func() { close(s.ended) })
	return s
}

// ServeLocks sends the helper what it must do on the host's files, until the stream ends.
func (w *Workspace) ServeLocks(stream control.Locks_RequestsServer) error {
	s := w.lockStream
	defer s.end()
	for {
		select {
		case <-stream.Context().Done():
			return stream.Context().Err()
		case call := <-s.calls:
			var answer *control.LockAnswer
			err := stream.Send(call.request)
			if err == nil {
				answer, err = stream.Recv()
			}
			if call.answer <- answer; err != nil {
				return err
			}
		}
	}
}

func (s *lockStream) ask(request *control.LockRequest) (*control.LockAnswer, error) {
	call := lockCall{request, make(chan *control.LockAnswer, 1)}
	select {
	case s.calls <- call:
	case <-s.ended:
		return nil, unix.EIO
	}
	switch answer := <-call.answer; {
	case answer == nil:
		return nil, unix.EIO
	case answer.GetResult() == control.LockAnswer_DONE:
		return answer, nil
	case answer.GetResult() == control.LockAnswer_BUSY:
		return answer, unix.EAGAIN
	case answer.GetResult() == control.LockAnswer_NO_SPACE:
		return answer, unix.ENOSPC
	default:
		return answer, unix.EIO
	}
}

// A hostFile is a file that the helper has open. The zero value is closed.
type hostFile struct {
	stream *lockStream
	number uint64
}

func (h hostFile) ask(request *control.LockRequest) (*control.LockAnswer, error) {
	request.File = h.number
	return h.stream.ask(request)
}

func (h *hostFile) close() {
	if h.number != 0 {
		_, _ = h.ask(&control.LockRequest{Request: &control.LockRequest_Close{Close: true}}) // else it ends with the sandbox
	}
	*h = hostFile{}
}

// errRemoved says that an open file has no name left, so no program on the host can open it.
var errRemoved = errors.New("the file has been removed")

// openOnHost asks the helper to open the file of n and fd, unless opened is open already.
// The helper can find the file only by its path.
func (f *filter) openOnHost(opened *hostFile, n *node, fd int, purpose control.OpenHostFile_Purpose) error {
	if opened.number != 0 {
		return nil
	}
	// f.renaming must not be held while waiting for the host, so a rename may interfere. Try
	// again if it does.
	const attempts = 3
	for range attempts {
		file, err := f.nodes.file(n.id)
		if err != nil || file.gone {
			break
		}
		answer, err := f.lockStream.ask(&control.LockRequest{Request: &control.LockRequest_Open{
			Open: &control.OpenHostFile{Path: []byte(f.hostPath(file.path)), Purpose: purpose},
		}})
		*opened = hostFile{f.lockStream, answer.GetFile()}
		// The path led to the file before the helper opened it. If it still does, the helper has
		// the right file.
		if f.store.hasFileAt(file.path, fd) {
			return err
		}
		opened.close()
	}
	if st, err := statWith(fd, "", unix.AT_STATX_FORCE_SYNC); err != nil || st.Nlink == 0 {
		return errRemoved
	}
	return unix.ESTALE
}

// hasFileAt reports whether the host's file at rel is now the file that fd has open.
func (s *store) hasFileAt(rel string, fd int) (same bool) {
	_ = s.inParent(rel, func(dir int, base string) error {
		if s.caches {
			s.lookUpAgain(dir, base)
		}
		named, err := stat(dir, base)
		open, _ := stat(fd, "")
		same = err == nil && identify(&open) == identify(&named)
		return err
	}) // an error counts as a different file
	return same
}
