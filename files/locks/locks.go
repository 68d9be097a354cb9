// Package locks takes a sandbox's file locks on the host's files, and performs its appends
// there, because shared folders pass on neither locks nor O_APPEND. Start at [Serve].
//
// The guest agent arbitrates locks among its own commands, so here a sandbox is one owner
// with one descriptor for each file and purpose. Its requests are not trusted. No request
// waits for a lock: the agent retries.
package locks

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/panics"
)

const (
	// maxFiles bounds a sandbox's descriptors. On a Mac the helper may have 10,240 in all.
	maxFiles = 1024
	// maxRequest has room for the largest write that the filter gets in one piece.
	maxRequest = 3 * api.ChunkSize
	// maxName bounds what is kept of a request: a path, or a command's ID.
	maxName = 4096
)

var errBadRequest = errors.New("the request is not valid")

// A Server answers one boot of a sandbox.
type Server struct {
	// gitDir is empty unless the project is a linked worktree.
	project, gitDir string
	notices         notices
	cancel          context.CancelFunc
	ended           chan struct{}

	// The rest belongs to the goroutine that answers, until ended is closed.
	roots    map[string]*os.Root
	files    map[uint64]*file
	lastFile uint64
}

func newServer(project, gitDir string) *Server {
	return &Server{
		project: project, gitDir: gitDir, ended: make(chan struct{}),
		roots: map[string]*os.Root{}, files: map[uint64]*file{},
	}
}

// Serve answers the agent until [Server.Close]. life has the handler for a panic.
func Serve(life context.Context, agent grpc.ClientConnInterface, project, gitDir string) *Server {
	s := newServer(project, gitDir)
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(life))
	go func() {
		defer close(s.ended)
		defer s.cancel() // the agent then fails every lock that it would ask for
		defer panics.Recover(ctx)
		stream, err := control.NewLocksClient(agent).Requests(ctx, grpc.MaxCallRecvMsgSize(maxRequest))
		for err == nil {
			var request *control.LockRequest
			if request, err = stream.Recv(); err == nil {
				err = stream.Send(s.answer(request))
			}
		}
	}()
	return s
}

// Close releases every lock. Call it once the sandbox has stopped: until then its
// commands may still be writing, even if the stream has ended.
func (s *Server) Close() {
	s.cancel()
	<-s.ended
	s.release()
}

func (s *Server) release() {
	for _, f := range s.files {
		f.close()
	}
	clear(s.files)
	for _, root := range s.roots {
		root.Close()
	}
}

func (s *Server) answer(request *control.LockRequest) *control.LockAnswer {
	answer := &control.LockAnswer{}
	switch err := s.do(request, answer); {
	case err == nil:
	case errors.Is(err, errBusy):
		answer.Result = control.LockAnswer_BUSY
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		answer.Result = control.LockAnswer_NO_SPACE
	default:
		answer.Result = control.LockAnswer_FAILED
	}
	return answer
}

func (s *Server) do(request *control.LockRequest, answer *control.LockAnswer) (err error) {
	if open := request.GetOpen(); open != nil {
		answer.File, err = s.open(string(open.GetPath()), open.GetPurpose())
		return err
	}
	f := s.files[request.GetFile()]
	switch {
	case f == nil, len(request.GetCommandId()) > maxName:
		err = errBadRequest
	case request.GetClose():
		delete(s.files, request.GetFile())
		f.close()
	case f.purpose == control.OpenHostFile_APPEND:
		var n int
		n, err = f.Write(request.GetAppend())
		answer.Written = uint32(n)
	case f.purpose == control.OpenHostFile_FLOCK && request.GetSet() != nil:
		err = f.flock(request.GetSet().GetMode())
	case f.purpose == control.OpenHostFile_RANGES && request.GetSet() != nil:
		answer.WholeFile, err = s.set(f, request.GetSet(), request.GetCommandId())
	case f.purpose == control.OpenHostFile_RANGES && request.GetTest() != nil:
		answer.Conflict, err = f.test(request.GetTest())
	default:
		err = errBadRequest
	}
	return err
}

func (s *Server) open(path string, purpose control.OpenHostFile_Purpose) (number uint64, err error) {
	if len(s.files) >= maxFiles || len(path) > maxName || !fs.ValidPath(strings.ToValidUTF8(path, "?")) {
		return 0, errBadRequest
	}
	dir, name := s.project, path
	if rest, inGit := strings.CutPrefix(path, ".git/"); inGit && s.gitDir != "" {
		dir, name = s.gitDir, rest
	}
	if s.roots[dir] == nil {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return 0, err
		}
		s.roots[dir] = root
	}
	f := &file{root: s.roots[dir], name: name, path: path, purpose: purpose}
	if err := f.open(); err != nil {
		return 0, err
	}
	s.lastFile++
	s.files[s.lastFile] = f
	return s.lastFile, nil
}
