//go:build linux

package workspace

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

const (
	packages = `mkdir -p app/node_modules/p/d app/node_modules/empty; cd app/node_modules/p
		echo 1 | tee a b held d/f > /dev/null; ln -s a link`
	// currentState takes no name from a listing, which would refresh it.
	survey = `cd app/node_modules; for f in p p/a p/held p/new p/link p/d p/d/f p/held/x q empty empty/x ../out ../out/f ../out/x; do
		stat -L -c '%n %F %s %a %h %y' $f 2> /dev/null || echo no $f; done; cat p/a p/link p/held 2> /dev/null || true`
)

// hostEdits run in app/node_modules.
var hostEdits = map[string]string{
	"a new file":                   "touch p/new",
	"a new package":                "mkdir q",
	"a removal":                    "rm p/a",
	"a write in place":             "echo longer > p/a",
	"a write of the same size":     "echo 2 > p/a",
	"a save by rename":             "echo longer > ../t; mv ../t p/a",
	"a mode":                       "chmod 700 p/a",
	"a folder's mode":              "chmod 700 p/d",
	"another target":               "echo longer > ../t; ln -sfn ../../t p/link",
	"a folder made a file":         "rm -r p/d; touch p/d",
	"an open file removed":         "rm p/held",
	"an open file replaced":        "echo longer > ../t; mv ../t p/held",
	"an open file made a folder":   "rm p/held; mkdir p/held; touch p/held/x",
	"a write through another name": "ln p/a ../../alias; echo longer >> ../../alias",
	"an open file renamed":         "mv p/held p/new",
	"an open file rewritten":       "echo longer > p/held",
	"an open file's mode":          "chmod 700 p/held",
	"its folder renamed":           "mv p q",
	"its folder removed":           "rm -r p",
	"its folder replaced":          "mv p q; mkdir p; echo longer > p/held",
	"its folder made a file":       "rm -r p; touch p",
	"another node_modules":         "cd ..; mv node_modules old; mkdir -p node_modules/q",
	"another folder above":         "cd ../..; mv app old; mkdir -p app/node_modules/q",
}

// seesAllEdits checks that a command sees each edit that follows the last
// command, while the test holds a file open. The files are in app/folder.
func seesAllEdits(t *testing.T, folder string, newFixture func(*testing.T, string) *fixture) {
	in := strings.NewReplacer("node_modules", folder).Replace
	for name, edit := range hostEdits {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, in(packages)).join()
			held, err := os.Open(r.path(in("app/node_modules/p/held")))
			check(t, err)
			defer held.Close()
			r.prints(nil, in(survey), r.onHost(in(survey)))
			r.onHost(in("cd app/node_modules; " + edit))
			r.prints(nil, in(survey), r.onHost(in(survey)))
		})
	}
}

func plainFixture(t *testing.T, script string) *fixture { return newFixture(t, script) }

// cachingFixture is over another FUSE mount, as in a VM. That mount's server lets the
// kernel keep every answer for an hour.
func cachingFixture(t *testing.T, script string) *fixture {
	return newFixture(t, script, func(r *fixture, opts *Options) {
		root, err := fs.NewLoopbackRoot(r.host)
		check(t, err)
		dir, hour := t.TempDir(), time.Hour
		_, err = fs.Mount(dir, root, &fs.Options{
			EntryTimeout: &hour, AttrTimeout: &hour, NegativeTimeout: &hour,
			MountOptions: fuse.MountOptions{DirectMountStrict: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH},
		})
		check(t, err)
		t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_FORCE|unix.MNT_DETACH)) })
		opts.Project.Root, err = unix.Open(dir, pathFlags, 0)
		check(t, err)
	})
}

func TestTheNextCommandSeesTheHostsEdits(t *testing.T) {
	t.Run("packages", func(t *testing.T) { seesAllEdits(t, "node_modules", plainFixture) })
	t.Run("cached packages", func(t *testing.T) { seesAllEdits(t, "node_modules", cachingFixture) })
	t.Run("cached sources", func(t *testing.T) { seesAllEdits(t, "src", cachingFixture) })
}

func TestTheNextCommandMissesAnOpenFileWhoseRenameWasReplayed(t *testing.T) {
	r := cachingFixture(t, "echo 1 > old").join()
	held, err := os.Open(r.path("old"))
	check(t, err)
	defer held.Close()
	r.onHost("mv old new")
	check(t, r.Changed(&control.Changes{Changes: []*control.Change{{Kind: control.Change_RENAMED, From: []byte("old"), Path: []byte("new")}}}))
	r.prints(nil, "test ! -e old; cat new", "1\n")
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("waited in vain until", what)
		}
	}
}

// lookups is how often the kernel has been told of the file that it knows at rel.
func (r *fixture) lookups(rel string) uint64 {
	n := r.project.nodes.find(rel)
	if n == nil {
		return 0
	}
	r.project.nodes.mu.Lock()
	defer r.project.nodes.mu.Unlock()
	return n.lookups
}

func TestARunningCommandSeesTheHostsEditsOfPackages(t *testing.T) {
	r := newFixture(t, packages).join()
	exists := func() bool { _, err := os.Stat(r.path("app/node_modules/p/new")); return err == nil }
	if exists() {
		t.Fatal("it exists")
	}
	r.onHost("touch app/node_modules/p/new")
	eventually(t, "it appears", exists)
}

func TestWhatACommandMovesOutOfPackagesIsNotCached(t *testing.T) {
	for move, edit := range map[string]string{
		"mv app/node_modules/p/d app/out":                      "mv app/out app/gone",
		"mkdir -p x/y; mv app x/y; ln -s x/y/app app":          "mv x/y y; mkdir -p x/y/app/node_modules/q",
		"mv app/node_modules/p/d app/out; ! test -e app/out/x": "touch app/out/x",
	} {
		r := newFixture(t, packages)
		r.prints(nil, survey, r.onHost(survey))
		r.run(nil, move+"; "+survey)
		r.onHost(edit)
		r.prints(nil, survey, r.onHost(survey))
	}
}

func TestTheNextCommandSeesAWriteUnderAPackagesOtherName(t *testing.T) {
	r := newFixture(t, packages)
	r.prints(nil, "ln app/node_modules/p/a alias; stat -c %s app/node_modules/p/a; echo longer > alias", "2\n")
	r.prints(nil, "stat -c %s app/node_modules/p/a", "7\n")
}

func TestACachedPackageIsStillJudgedAtEachOpen(t *testing.T) {
	r := newFixture(t, packages)
	r.prints(nil, "cat app/node_modules/p/a", "1\n")
	r.refuses(&control.Guard{DenyRead: []string{"**/p/a"}}, "cat app/node_modules/p/a", "app/node_modules/p/a")
}
