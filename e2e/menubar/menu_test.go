//go:build linux

package menubar_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

const shop = "shop — running"

func TestTheMenuAndTheCommandLineShareTheNetworkMode(t *testing.T) {
	d := launched(t, "log")
	server, other := mocknet.NewServer(t, "api"), d.Project(t, "other", nil)
	mocknet.ChooseModeLog(t, d.User)
	other.Run(t, curl(server)...).Prints(t, "ok")
	d.Run(t, curl(server)...).Prints(t, "ok")
	d.await(t, "2 sandboxes are running")
	d.awaitCheck(t, 1, shop, "Log")

	d.click(t, shop, "Deny")
	d.awaitCheck(t, 1, shop, "Deny")
	d.awaitCheck(t, 0, shop, "Log")
	contacts := server.Contacts()
	d.Run(t, curl(server)...).Expect(t, curlRefused, "mode deny")
	harness.Equal(t, "contacts", server.Contacts(), contacts)
	other.Run(t, curl(server)...).Prints(t, "ok")

	for _, mode := range []string{"Allow", "Log", "Ask", "Off"} {
		d.Must(t, "net", "mode", strings.ToLower(mode))
		d.awaitCheck(t, 1, shop, mode)
		d.awaitCheck(t, 0, shop, "Deny")
	}
}

func TestABlockIsNotifiedAndAClickAllowsThatHostAlone(t *testing.T) {
	d := launched(t, "deny")
	first, second := mocknet.NewServer(t, "first"), mocknet.NewServer(t, "second")
	d.Run(t, curl(first)...).Expect(t, curlRefused)
	d.notified.await(t, "fend blocked 1 host: "+first.Name+" in shop")
	d.Run(t, curl(second)...).Expect(t, curlRefused)

	allowed := d.await(t, shop, "Blocked Hosts (2)", "Allow "+first.Name+":80")
	d.clickItem(t, allowed)
	d.await(t, shop, "Blocked Hosts (1)", "Allow "+second.Name+":80")
	d.notified.await(t, "fend allowed a host: "+first.Name+":80")
	// A panel with an old copy of the menu, where the second host now stands.
	d.clickItem(t, allowed)
	d.Run(t, curl(first)...).Prints(t, "ok")
	d.Run(t, curl(second)...).Expect(t, curlRefused)
}

func TestPortsPauseAndStop(t *testing.T) {
	d := launched(t, "log")
	idle := d.icon(t)
	server := d.Start(t, "node", "-e", `require("http").createServer((_, reply) => reply.end("hello")).listen(4173)`)
	d.click(t, shop, "Ports (1)", "Open localhost:4173")
	harness.Equal(t, "the page", get(t, d.awaitOpened(t, 1)), "hello")
	harness.Equal(t, "the icon is the idle one", d.icon(t) == idle, false)

	d.click(t, shop, "Pause")
	d.await(t, "shop — paused", "Resume")
	harness.Equal(t, "the state", d.Sandbox(t).State, "paused")
	d.click(t, "shop — paused", "Resume")
	d.click(t, shop, "Stop")
	server.Wait(t)
	d.await(t, "shop — stopped", "No Forwarded Ports")
	harness.Equal(t, "the icon is the idle one", d.icon(t) == idle, true)
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	harness.Check(t, err)
	defer response.Body.Close()
	harness.Equal(t, "the status of "+url, response.StatusCode, http.StatusOK)
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return string(body)
}

func TestTheLogViewerOpens(t *testing.T) {
	d := launched(t, "log")
	d.click(t, "shop — stopped", "Show Log")
	harness.Contains(t, d.awaitOpened(t, 1), "http://127.0.0.1:", "shop")
	d.click(t, "Open Log Viewer")
	harness.Lacks(t, d.awaitOpened(t, 2), "shop")
	harness.Contains(t, get(t, d.awaitOpened(t, 2)), "<html")
	d.click(t, "shop — stopped", "Show Rules")
	harness.Contains(t, d.awaitOpened(t, 3), "view=rules")
	d.click(t, "shop — stopped", "Show Stopped Packages")
	harness.Contains(t, d.awaitOpened(t, 4), "view=stopped")
}

func TestAFailedActionIsShownUntilItIsDismissed(t *testing.T) {
	d := launched(t, "log")
	harness.Check(t, os.Remove(d.bin.Join("xdg-open")))
	d.click(t, "Open Log Viewer")
	const failed = "Could Not Open the Log Viewer"
	d.notified.await(t, failed)
	d.click(t, failed, "Dismiss")
	d.awaitGone(t, failed)
}

func TestHostileNamesStayText(t *testing.T) {
	d := newDesktop(t, keyringtest.NewBus)
	d.launch(t)
	p := d.Project(t, "-_<b>&\u202e\n", nil)
	p.Must(t, "net", "mode", "deny")
	d.await(t, `-__<b>&\u202e\n — stopped`)
	server := mocknet.NewServer(t, "api")
	p.Run(t, curl(server)...).Expect(t, curlRefused)
	d.notified.await(t, fmt.Sprintf(`%s in -_&lt;b&gt;&amp;\u202e\n`, server.Name))
}
