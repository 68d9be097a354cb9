//go:build linux

package mirror

import (
	"maps"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/replica"
)

// A hostileAgent changes what the real agent sends.
type hostileAgent struct {
	control.CopiesServer
	listings func(*control.Listings)
	content  func(*control.Content)
}

type editedScan struct {
	control.Copies_ScanServer
	edit func(*control.Listings)
}

func (e editedScan) Send(some *control.Listings) error {
	if e.edit != nil {
		e.edit(some)
	}
	return e.Copies_ScanServer.Send(some)
}

type editedRead struct {
	control.Copies_ReadServer
	edit func(*control.Content)
}

func (e editedRead) Send(some *control.Contents) error {
	for _, content := range some.GetContents() {
		if e.edit != nil {
			e.edit(content)
		}
	}
	return e.Copies_ReadServer.Send(some)
}

func (l *hostileAgent) Scan(req *control.ScanRequest, stream control.Copies_ScanServer) error {
	return l.CopiesServer.Scan(req, editedScan{stream, l.listings})
}

func (l *hostileAgent) Read(stream control.Copies_ReadServer) error {
	return l.CopiesServer.Read(editedRead{stream, l.content})
}

func hostileRig(t *testing.T, script string) (*rig, *hostileAgent) {
	r, l := newRig(t, script), &hostileAgent{}
	r.adapt = func(s control.CopiesServer) control.CopiesServer { l.CopiesServer = s; return l }
	r.boot(Options{})
	return r, l
}

func TestAGuestWritesNothingOutsideItsFolder(t *testing.T) {
	file := func(name string) []*control.Entry {
		return []*control.Entry{{Name: []byte(name), Mode: unix.S_IFREG | 0o644, Stamp: 7}}
	}
	list := func(folder, dir string, entries []*control.Entry) func(*control.Listings) {
		return func(some *control.Listings) {
			if len(some.GetFolders()) > 0 {
				some.Folders = append(some.Folders, &control.StoredFolder{Path: folder, Name: some.GetFolders()[0].GetName()})
			} else {
				some.Listings = append(some.Listings, &control.Listing{Path: []byte(dir), Entries: entries})
			}
		}
	}
	for name, lie := range map[string]func(*control.Listings){
		"honest":             nil,
		"a name with a path": list("node_modules", "node_modules", file("../src/f")),
		"the parent":         list("node_modules", "node_modules/..", file("f")),
		"a symlink":          list("node_modules", "node_modules/link", file("f")),
		"another folder":     list("src", "src", file("f")),
		"above the project":  list("../node_modules", "../node_modules", file("f")),
		"a git folder":       list(".git/node_modules", ".git/node_modules", file("f")),
		"a linked folder":    list("linked/node_modules", "linked/node_modules", file("f")),
		"the marker":         list("node_modules", "node_modules", file(replica.Unfinished)),
		"a device":           list("node_modules", "node_modules", []*control.Entry{{Name: []byte("f"), Mode: unix.S_IFCHR, Stamp: 7}}),
	} {
		t.Run(name, func(t *testing.T) {
			r, l := hostileRig(t, "mkdir -p ../{src,.git,real}/node_modules; ln -s ../src link; ln -s real ../linked")
			const outside = "cd ..; find . ../node_modules -path ./node_modules -prune -o -print 2>&1 | sort"
			before := r.run(host, outside)
			r.run(guest, "echo 1 > ok")
			l.listings, l.content = lie, func(c *control.Content) { c.Mode, c.Stamp, c.Data = unix.S_IFREG|0o644, 7, []byte("1\n") }
			if err := r.Complete(true); lie == nil {
				check(t, err)
				r.has(host, "link ok")
			}
			if after := r.run(host, outside); after != before {
				t.Errorf("the project has:\n%s", after)
			}
		})
	}
}

func TestWhatAGuestSendsIsBounded(t *testing.T) {
	for want, lie := range map[string]func(*control.Content){
		"more than 1MB":    nil,
		"not asked for":    func(c *control.Content) { c.Mode = unix.S_IFLNK },
		"has not sent all": func(c *control.Content) { c.More = c.GetMode()&unix.S_IFREG != 0 },
	} {
		r, l := hostileRig(t, "")
		r.run(guest, "mkdir p; for n in {1..40}; do echo $n > p/$n; done")
		if l.content = lie; lie == nil {
			r.run(guest, "truncate -s 1T p/1")
		}
		if err := r.Complete(true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		r.has(host, replica.Unfinished)
	}
}

func TestACopyThatIsCutOffIsCompletedOrRemoved(t *testing.T) {
	for lostWrites, want := range map[bool]string{false: ".record kept new new/f p p/a p/b", true: "kept"} {
		r, l := hostileRig(t, "mkdir p; echo 1 | tee .record kept p/a p/b")
		r.run(guest, "mkdir new; echo 2 | tee .record p/a; echo last | tee p/b; touch new/f")
		l.content = func(c *control.Content) {
			if string(c.GetData()) == "last\n" {
				c.Mode = unix.S_IFLNK
			}
		}
		if err := r.Complete(true); err == nil {
			t.Fatal("it was not cut off")
		}
		r.has(host, replica.Unfinished+" kept new new/f p p/a p/b")
		r.adapt = nil
		r.boot(Options{LostWrites: lostWrites})
		if r.has(host, want); !maps.Equal(r.files(host), r.files(guest)) {
			t.Errorf("the host has %v, and the sandbox %v", r.files(host), r.files(guest))
		}
		r.says(map[bool]string{true: "was cut off"}[lostWrites])
	}
}
