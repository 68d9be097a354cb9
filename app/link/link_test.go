package link

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/menu"
)

// askingHelper has one question.
type askingHelper struct{ api.UnimplementedHelperServer }

func (askingHelper) Questions(_ *api.QuestionsRequest, stream api.Helper_QuestionsServer) error {
	for _, event := range []*api.QuestionsResponse{
		{},
		{Response: &api.QuestionsResponse_Asked{Asked: &api.Question{Id: "settled"}}},
		{Response: &api.QuestionsResponse_Asked{Asked: &api.Question{Id: "open"}}},
		{Response: &api.QuestionsResponse_Settled{Settled: "settled"}},
	} {
		if err := stream.Send(event); err != nil {
			return err
		}
	}
	<-stream.Context().Done()
	return nil
}

type projects struct {
	api.UnimplementedProjectsServer
	err error
}

func (p projects) Watch(request *api.WatchRequest, stream api.Projects_WatchServer) error {
	if p.err != nil {
		return p.err
	}
	err := stream.Send(&api.Overview{Version: "asked for " + request.GetCaller().GetVersion()})
	<-stream.Context().Done()
	return err
}

func serve(t *testing.T, paths api.Paths, overviews api.ProjectsServer) *grpc.Server {
	server := grpc.NewServer()
	api.RegisterHelperServer(server, askingHelper{})
	api.RegisterProjectsServer(server, overviews)
	listener, err := net.Listen("unix", paths.Socket)
	if err == nil {
		err = os.WriteFile(paths.Diagnostics(), []byte("started"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return server
}

func TestItFollowsOneHelperAfterAnother(t *testing.T) {
	home, err := os.MkdirTemp("", "fend-link")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	paths := api.PathsIn(home, filepath.Join(home, "cache"))
	l := To(paths)
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	following.Go(func() { l.Follow(ctx) })
	defer following.Wait()
	defer cancel()
	until := func(condition func(menu.Helper) bool) menu.Helper {
		for {
			if h := <-l.Updates(); condition(h) {
				return h
			}
		}
	}
	absent := func() {
		t.Helper()
		h := until(func(h menu.Helper) bool { return h.Connection == menu.NotRunning })
		if h.Trouble != nil || h.Questions != nil || h.Overview != nil {
			t.Fatalf("with no helper there is %+v", h)
		}
	}

	absent()
	first := serve(t, paths, projects{})
	until(func(h menu.Helper) bool {
		return h.Connection == menu.Connected && len(h.Questions) == 1 && h.Questions[0].GetId() == "open"
	})
	first.Stop()
	absent()

	current := serve(t, paths, projects{})
	if h := until(func(h menu.Helper) bool { return h.Connection == menu.Connected }); h.Overview.GetVersion() != "asked for " {
		t.Errorf("the link %s, which could retire a helper", h.Overview.GetVersion())
	}
	current.Stop()
	absent()

	serve(t, paths, projects{err: errors.New("out of order")})
	if h := until(func(h menu.Helper) bool { return h.Trouble != nil }); !strings.Contains(h.Trouble.Cause, "out of order") {
		t.Errorf("the trouble is %+v", h.Trouble)
	}
}
