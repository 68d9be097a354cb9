//go:build linux

package network_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestTheOverviewFollowsAProjectThroughItsLife(t *testing.T) {
	p := newProject(t, nil)
	watch := p.Watch(t)
	watch.Until(t, "no project", func(now *api.Project) bool { return now == nil })

	p.Must(t, "net", "mode", "deny")
	watch.Until(t, "a project with settings alone", func(now *api.Project) bool {
		return now.GetSandbox().GetNetwork() == "deny" && now.GetSandbox().GetState() == "stopped"
	})

	server := p.Start(t, "python3", "-m", "http.server", "18431")
	watch.Until(t, "a command and its port", func(now *api.Project) bool {
		return now.GetSandbox().GetCommands() == 1 && slices.Equal(now.GetSandbox().GetPorts(), []uint32{18431})
	})
	p.Must(t, "stop")
	server.Wait(t)
	watch.Until(t, "the stop", func(now *api.Project) bool {
		return now.GetSandbox().GetState() == "stopped" && len(now.GetSandbox().GetPorts()) == 0
	})

	p.Write(t, harness.Files{".fend.toml": "[network"})
	p.Run(t, "net", "mode", "off")
	broken := watch.Until(t, "the fault", func(now *api.Project) bool { return now.GetProblem() != nil })
	harness.Contains(t, broken.GetProblem().GetText(), ".fend.toml")

	p.Must(t, "clean")
	watch.Until(t, "its removal", func(now *api.Project) bool { return now == nil })

	p.Must(t, "daemon", "stop")
	_, err := watch.Recv()
	harness.Equal(t, "the stream's end", status.Code(err), codes.Unavailable)
}

func TestTheOverviewListsABlockedHostUntilItsRuleAllowsIt(t *testing.T) {
	p := newOpenProject(t, fakeInstaller)
	public, private, denied := mocknet.NewServer(t, "cdn"), mocknet.NewPrivateServer(t, "wiki"), mocknet.NewServer(t, "ads")
	p.Must(t, "net", "deny", denied.Name)
	// The project's own mode lets the first through, and an install's does not.
	install := []string{"./npm", "install", "curl -sS http://" + public.Name}
	p.Run(t, install...).Expect(t, curlRefused)
	p.curl(t, "http://"+private.Name, "-q").Expect(t, curlRefused)
	p.curl(t, "http://"+denied.Name).Expect(t, curlRefused)

	watch := p.Watch(t)
	blocked := watch.Until(t, "an overview", func(*api.Project) bool { return true }).GetBlocked()
	var hosts []string
	for _, host := range blocked {
		hosts = append(hosts, fmt.Sprintf("%s %t", host.GetHost(), host.GetAllow() != ""))
	}
	harness.Equal(t, "hosts, and whether a rule can help", fmt.Sprint(hosts), fmt.Sprintf("[%s true %s true]", private.Name, public.Name))

	p.Must(t, "net", "allow", blocked[0].GetAllow(), blocked[1].GetAllow())
	watch.Until(t, "no blocked host", func(now *api.Project) bool { return len(now.GetBlocked()) == 0 })
	p.Run(t, install...).Prints(t, "ok")
	p.curl(t, "http://"+private.Name).Prints(t, "ok")
}
