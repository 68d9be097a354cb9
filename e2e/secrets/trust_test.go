//go:build linux

package secrets_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestTheSandboxsProgramsTrustTheGateway(t *testing.T) {
	t.Parallel()
	api := mocknet.NewServer(t, "api")
	api.Handle("/repo/info/refs", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%040d\trefs/heads/main\n", 1) })
	p := mocknet.NewUser(t, harness.Process).Project(t, "app", nil)
	run := func(script string) harness.Result {
		return p.Run(t, "--allow-read", api.Name, "-e", "URL=https://"+api.Name, "bash", "-c", script)
	}
	// The copy of requests inside pip stands for one that a project installs.
	run(`set -e; curl -fsS $URL; git ls-remote $URL/repo | cut -f2
		python3 -c 'import os, urllib.request; print(urllib.request.urlopen(os.environ["URL"]).status)'
		python3 -c 'import os; from pip._vendor import requests; print(requests.get(os.environ["URL"]).status_code)'
		node -e 'fetch(process.env.URL).then(r => console.log(r.statusText))'`).Prints(t, "okrefs/heads/main\n200\n200\nOK\n")

	// It is the gateway that they trust: without its CA, which comes first, curl fails.
	run(`sed '1,/END CERT/d' $SSL_CERT_FILE > /tmp/others; curl -fsS --cacert /tmp/others $URL`).Expect(t, 60)
}
