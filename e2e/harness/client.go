//go:build linux

package harness

import (
	"testing"

	"github.com/fend-dev/fend/api"
)

// Client connects to the user's helper, which it starts if need be, as another
// program would. The caller names the folder as its project.
func (f Folder) Client(t *testing.T) (*api.Client, *api.Caller) {
	t.Helper()
	f.Must(t, "daemon", "start")
	client, err := api.Dial(t.Context(), api.PathsIn(f.FendHome, Cache))
	Check(t, err)
	t.Cleanup(func() { client.Close() })
	caller := &api.Caller{Dir: f.Path, Here: true}
	for _, pair := range f.Command("fend").Env {
		caller.Environ = append(caller.Environ, []byte(pair))
	}
	return client, caller
}

// A Watch follows one project in the helper's overviews.
type Watch struct {
	api.Projects_WatchClient
	path   string
	latest *api.Project
}

// Watch begins to follow the folder's project.
func (f Folder) Watch(t *testing.T) *Watch {
	t.Helper()
	client, caller := f.Client(t)
	stream, err := client.Watch(Context(t), &api.WatchRequest{Caller: caller})
	Check(t, err)
	return &Watch{Projects_WatchClient: stream, path: f.Path}
}

// Until waits for a new overview in which the project, nil if it is absent, meets the condition.
func (w *Watch) Until(t *testing.T, what string, condition func(*api.Project) bool) *api.Project {
	t.Helper()
	for {
		overview, err := w.Recv()
		if err != nil {
			t.Fatalf("waiting for %s: %v; the project was last %v", what, err, w.latest)
		}
		w.latest = nil
		for _, project := range overview.GetProjects() {
			if project.GetSandbox().GetProject() == w.path {
				w.latest = project
			}
		}
		if condition(w.latest) {
			return w.latest
		}
	}
}
