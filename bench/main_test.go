//go:build linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/bench/report"
	"github.com/fend-dev/fend/e2e/harness"
)

var (
	stage   = flag.String("stage", "", "check the rows' names, or measure those that run `online` or in the `closed` network")
	kept    = flag.String("kept", "", "the folder of what is fetched once")
	table   = flag.String("table", "", "the file to write the table's lines to")
	maxRuns = flag.Int("runs", 0, "take at most so many samples of each side, unless it is 0")
)

type row struct {
	name, stage string
	measure     func(*testing.T)
}

var rows = []row{
	{"warm", "closed", warmCommand},
	{"srt", "closed", warmCommandAgainstSRT},
	{"stopped", "closed", stoppedSandbox},
	{"vm", "closed", stoppedVM},
	{"paused", "closed", pausedVM},
	{"npm-ci", "closed", cleanInstall},
	{"pnpm", "closed", pnpmInstall},
	{"npm-noop", "closed", installWithNothingToDo},
	{"release", "closed", againstRelease},
	{"undo", "closed", savingForUndo},
	{"large", "closed", installInALargeProject},
	{"require", "closed", requireTree},
	{"vm-install", "closed", installInAVM},
	{"vm-read", "closed", readModulesInAVM},
	{"vm-source", "closed", readSourceInAVM},
	{"warm-modules", "closed", warmCommandWithModules},
	{"copy-out", "closed", copyToHost},
	{"copy-in", "closed", copyToSandbox},
	{"download", "closed", download},
	{"mac-link", "closed", downloadOverAMacsLink},
	{"stdout", "closed", stdoutStream},
	{"log", "closed", logQueries},
	{"audit", "closed", auditGrowth},
	{"idle", "closed", idleHelper},
	{"commands", "closed", manyCommands},
	{"connections", "closed", manyConnections},
	{"first-use", "online", firstUse},
}

func TestMain(m *testing.M) {
	flag.Parse()
	switch *stage {
	case "check":
		checkNames()
	case "online":
		harness.MainOnline(m)
	case "closed":
		harness.Main(m)
	}
}

func checkNames() {
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			fmt.Fprintf(os.Stderr, "bench: no row is called %q\nhint: the rows are %s\n", name, strings.Join(names, " "))
			os.Exit(2)
		}
	}
}

func TestRows(t *testing.T) {
	harness.Bin = installed(t, harness.Bin)
	if *stage == "online" {
		harness.Check(t, os.WriteFile(*table, nil, 0o644))
		fillCache(t)
	} else {
		harness.Check(t, os.WriteFile(*table, []byte(report.Header), 0o644))
	}
	for _, row := range rows {
		if row.stage != *stage || (flag.NArg() > 0 && !slices.Contains(flag.Args(), row.name)) {
			continue
		}
		if !t.Run(row.name, row.measure) {
			record(t, report.Unmeasured(row.name, "it failed"))
		}
	}
}

// installed copies a folder of programs, as an install does. The linker leaves its output in
// the page cache in small pieces, and fend takes about 2 ms longer to start from those.
func installed(t *testing.T, bin string) string {
	t.Helper()
	dir, err := os.MkdirTemp(*kept, "bin") // the measured account cannot enter t.TempDir
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, os.RemoveAll(dir)) })
	harness.Check(t, os.Chmod(dir, 0o755))
	harness.Check(t, os.CopyFS(dir, os.DirFS(bin)))
	return dir
}

// record adds a line to the table.
func record(t *testing.T, line string) {
	t.Helper()
	t.Log(strings.TrimSpace(line))
	file, err := os.OpenFile(*table, os.O_WRONLY|os.O_APPEND, 0)
	harness.Check(t, err)
	defer file.Close()
	_, err = file.WriteString(line)
	harness.Check(t, err)
}

// giveUp ends a row that this host cannot measure.
func giveUp(t *testing.T, reason string) {
	t.Helper()
	_, name, _ := strings.Cut(t.Name(), "/")
	record(t, report.Unmeasured(name, reason))
	t.SkipNow()
}
