//go:build linux

package agent

import (
	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api/guest/control"
)

type lockServer struct {
	control.UnimplementedLocksServer
	agent *server
}

func (s *server) registerLocks(registrar grpc.ServiceRegistrar) {
	control.RegisterLocksServer(registrar, lockServer{agent: s})
}

func (s lockServer) Requests(stream control.Locks_RequestsServer) error {
	project := s.agent.project.Load()
	if project == nil {
		return errNotMounted
	}
	return project.ServeLocks(stream)
}
