//go:build linux

// Package copies keeps the project's node_modules folders on the sandbox's disk, which is
// much faster than the shared folder. Its [Server] answers the helper, which keeps a copy of
// them on the host.
package copies

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/files/replica"
)

// subdir is the folder of the sandbox's disk that holds the node_modules folders.
const subdir = "packages"

// A Project shows the folders to commands.
type Project interface {
	ShowCopied(rel, name string)
	ShowHost(rel string)
}

// A Server is the agent's end of [control.CopiesServer].
type Server struct {
	control.UnimplementedCopiesServer
	// dir has the folders, and trash those that are being deleted.
	dir, trash string
	project    Project
	releases   chan release

	// replicaMu is held for each use of the replica.
	replicaMu sync.Mutex
	replica   *replica.Replica

	mu sync.Mutex
	// names has each folder's name in dir, by its path.
	names map[string]string
}

// New returns a server for the disk at diskDir. tempDir is on that disk, and is emptied at each boot.
func New(diskDir, tempDir string) *Server {
	s := &Server{dir: filepath.Join(diskDir, subdir), trash: tempDir, releases: make(chan release), names: map[string]string{}}
	s.replica = replica.New(s.dir, s.open)
	return s
}

// Register adds the Copies service to server. Pass it to [control.Serve].
func (s *Server) Register(server grpc.ServiceRegistrar) { control.RegisterCopiesServer(server, s) }

// Attach sets the project that shows the folders. Call it before the helper's first request.
func (s *Server) Attach(project Project) {
	s.replicaMu.Lock()
	defer s.replicaMu.Unlock()
	s.project = project
}

func (s *Server) folders() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.names)
}

func (s *Server) open(rel string) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names[rel] == "" {
		return -1, unix.ENOENT
	}
	return unix.Open(filepath.Join(s.dir, s.names[rel]), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// Changed reports whether the host's copy may be behind. It looks at no file.
func (s *Server) Changed() bool {
	if !s.replicaMu.TryLock() {
		return true
	}
	defer s.replicaMu.Unlock()
	return s.replica.Changed(slices.Collect(maps.Keys(s.folders())))
}

// Create makes an empty folder, and returns its path on the disk.
func (s *Server) Create(rel string) (string, error) {
	name := rand.Text()
	return path.Join(subdir, name), s.add(rel, name)
}

var errExists = errors.New("the sandbox has that folder already")

func (s *Server) add(rel, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names[rel] != "" {
		return errExists
	}
	if len(s.names) >= protect.MaxStored {
		return errors.New("the sandbox has too many others")
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(s.dir, name), 0o755); err != nil {
		return err
	}
	s.names[rel] = name
	return nil
}

// Arrange adds and drops folders.
func (s *Server) Arrange(_ context.Context, req *control.Arrangement) (*emptypb.Empty, error) {
	s.replicaMu.Lock()
	defer s.replicaMu.Unlock()
	for _, folder := range req.GetDrop() {
		rel := folder.GetPath()
		s.project.ShowHost(rel)
		s.replica.Forget(rel)
		s.mu.Lock()
		s.discard(s.names[rel])
		delete(s.names, rel)
		s.mu.Unlock()
	}
	for _, folder := range req.GetServe() {
		if _, err := os.Stat(filepath.Join(s.dir, folder.GetName())); err == nil {
			s.mu.Lock()
			s.names[folder.GetPath()] = folder.GetName()
			s.mu.Unlock()
			s.project.ShowCopied(folder.GetPath(), path.Join(subdir, folder.GetName()))
		}
	}
	if req.GetPrune() {
		kept := slices.Collect(maps.Values(s.folders()))
		entries, _ := os.ReadDir(s.dir)
		for _, entry := range entries {
			if !slices.Contains(kept, entry.Name()) {
				s.discard(entry.Name())
			}
		}
	}
	for _, folder := range req.GetAdd() {
		// If an install has just made this folder, keep it. The next scan reports it to the helper.
		if err := s.add(folder.GetPath(), folder.GetName()); err != nil && !errors.Is(err, errExists) {
			return nil, err
		}
	}
	return &emptypb.Empty{}, nil
}

// discard deletes a folder in the background. Anything left over is deleted at the next boot.
func (s *Server) discard(name string) {
	if trashed := filepath.Join(s.trash, name); name != "" && os.Rename(filepath.Join(s.dir, name), trashed) == nil {
		go os.RemoveAll(trashed) //nolint:errcheck // see above
	}
}
