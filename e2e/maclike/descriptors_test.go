//go:build linux

package maclike_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/e2e/harness"
)

func testDescriptors(t *testing.T, p harness.Folder) {
	p.Write(t, tree("src", 200))
	p.Must(t, "true")
	table := fileTable(t, p.User)

	t.Run("a pause gives them back", func(t *testing.T) {
		job := p.Start(t, "sh", "-c", "cat src/*/* | wc -c; exec sleep 3600").Await(t, "200")
		if held := table.Held(); held < 100 {
			t.Fatalf("only %d are held before the pause", held)
		}
		client, caller := p.Client(t)
		harness.Eventually(t, "a paused guest holds few", func() bool {
			_, pauseErr := client.Pause(t.Context(), &api.PauseRequest{Caller: caller})
			held := table.Held()
			_, resumeErr := client.Resume(t.Context(), &api.ResumeRequest{Caller: caller})
			harness.Check(t, errors.Join(pauseErr, resumeErr))
			return held < 30
		})
		job.Signal(t, syscall.SIGTERM)
		job.Wait(t)
	})

	table.Others.Store(30_720 - 40)
	defer table.Others.Store(0)
	t.Run("a command does not notice that other programs have nearly all", func(t *testing.T) {
		before := table.Refused.Load()
		p.Run(t, "sh", "-ec", `cat src/0/* | wc -c; mkdir $(seq -f d%g 50); ln -s "$PWD"/src/1/1[0-4]* d1
			for i in $(seq 50); do echo >d2/$i; done; cat d[12]/* | wc -c`).Prints(t, "100\n100\n")
		if table.Refused.Load() == before {
			t.Error("the share refused nothing")
		}
	})
	t.Run("only open files can use them up", func(t *testing.T) {
		p.Run(t, "python3", "-ISc", `
import errno, glob, os
try: [os.open(name, os.O_RDONLY) for name in glob.glob("src/*/*")]
except OSError as e: print(errno.errorcode[e.errno])`).Prints(t, "ENFILE\n")
		p.Must(t, "cat", "package.json")
	})
}
