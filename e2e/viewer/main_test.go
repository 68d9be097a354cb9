//go:build linux

package viewer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/network/calllog"
)

func TestMain(m *testing.M) { harness.Main(m) }

const curlRefused = 7

// The parts of the page that the tests read.
const (
	names    = "#rows .name"
	verdicts = "#rows .verdict"
	totals   = "#totals > span"
	toast    = "#toasts"
)

func inRow(n int, selector string) string {
	return fmt.Sprintf("#rows tr:nth-child(%d) %s", n, selector)
}

// newProject makes the test a parallel one, with a user of its own.
func newProject(t *testing.T) harness.Folder {
	t.Helper()
	t.Parallel()
	return mocknet.NewUser(t, harness.Process).Project(t, "shop", nil)
}

// prefill writes the log of a helper that has not started yet.
func prefill(t *testing.T, p harness.Folder, calls []calllog.Call) {
	t.Helper()
	harness.Check(t, os.Mkdir(p.FendHome, 0o700))
	log, err := calllog.Open(filepath.Join(p.FendHome, "calls.db"), calllog.Options{})
	harness.Check(t, err)
	for _, call := range calls {
		log.Record(call)
	}
	harness.Check(t, log.Close())
}

func link(t *testing.T, p harness.Folder) string {
	t.Helper()
	return strings.TrimSuffix(p.Must(t, "ui", "--no-open"), "\n")
}
