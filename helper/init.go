package helper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/project"
	"github.com/fend-dev/fend/helper/starter"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
)

func (s *server) Init(_ context.Context, req *api.InitRequest) (*api.InitResponse, error) {
	panics.Simulate("call", req.GetCaller().GetDir())
	c, err := s.locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.Root, project.ConfigFile)
	// O_EXCL also refuses a symlink.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil, hint.Wrap(fmt.Errorf("%s exists already", path), "edit it, or move it away first")
	}
	if err != nil {
		return nil, err
	}
	_, err = file.Write(starter.Config(c.Root))
	// The helper's umask is that of whoever started it.
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &api.InitResponse{Path: path}, nil
}
