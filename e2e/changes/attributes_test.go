//go:build linux

package changes_test

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestUndoAndApplyKeepExtendedAttributes(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"deleted": "old", "replaced": "old", "retagged": "old", ".envrc": "old"})
	tag := func(name, value string) {
		err := unix.Setxattr(p.Join(name), "user.tag", []byte(value), 0)
		if errors.Is(err, unix.ENOTSUP) {
			t.Skip("the temporary folder has no extended attributes")
		}
		harness.Check(t, err)
	}
	names := []string{"deleted", "replaced", "retagged", ".envrc"}
	tags := func() (list string) {
		for _, name := range names {
			value := make([]byte, 16)
			size, _ := unix.Getxattr(p.Join(name), "user.tag", value)
			list += string(value[:max(size, 0)]) + ","
		}
		return list
	}
	for _, name := range names {
		tag(name, "red")
	}
	host(t, p, "chmod 444 deleted")
	p.Must(t, "sh", "-ec", "rm -f deleted; sed -i s/old/new/ replaced; echo new > retagged; echo new > .envrc")
	tag("retagged", "blue")
	p.Must(t, "changes", "apply", "-y")
	harness.Equal(t, "after the apply", p.Read(t, ".envrc")+tags(), "new\n,,blue,red,")
	p.Must(t, "undo")
	harness.Equal(t, "after the undo", host(t, p, "cat deleted replaced retagged .envrc")+tags(), "oldoldoldoldred,red,blue,red,")
}
