package command

import (
	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/mirror"
	"github.com/fend-dev/fend/internal/facts"
)

// joinMirror gives the sandbox what has changed in the host's node_modules, before the command and until leave is called.
func (c *running) joinMirror() (leave func()) {
	if c.isNarrowed() {
		return func() {}
	}
	defer c.client.reportIfSlow(facts.CopyingPackages()).Stop()
	leaveMirror := c.lease.Mirror.Join(mirror.Command{Install: c.install, Folders: c.guard.PackageFolders(), Withhold: c.guard.IsSecretFile()})
	c.client.notify(c.lease.Mirror.Notices()...)
	return func() {
		leaveMirror()
		c.client.notify(c.lease.Mirror.Notices()...)
	}
}

// completeCopy brings the host's node_modules up to date with a command that has ended. exit is nil if that was lost.
func (c *leased) completeCopy(exit *api.Exit) {
	err := c.lease.Mirror.Complete(exit == nil || exit.GetFiles().GetPackagesChanged())
	if err == nil || c.lease.Life.Err() != nil {
		return
	}
	c.client.notify(facts.Urgent{Fact: facts.Problem{Err: err}})
	// Only an install fails for this. Any other command has done its work, and may be the one that frees
	// a full disk.
	if c.install && exit != nil && exit.GetStatus() == 0 {
		exit.Status = api.StatusFailed
	}
}
