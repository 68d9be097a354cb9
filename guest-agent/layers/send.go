//go:build linux

package layers

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/weakened"
)

// Send sends the agent a read-only mount of a layer's folder: see [guest.SendLayerRole]. It
// runs on the host, in namespaces of its own, and reads nothing from the sandbox.
func Send(id, dir string) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return fmt.Errorf("open %s: %w", dir, err)
	}
	defer unix.Close(tree)
	if err := restrict(tree); err != nil {
		return fmt.Errorf("restrict %s: %w", dir, err)
	}
	return os.NewSyscallError("sendmsg", unix.Sendmsg(guest.LayersFD, []byte(id), unix.UnixRights(tree), nil, unix.MSG_DONTWAIT))
}

func restrict(tree int) error {
	if weakened.Off(weakened.ReadOnlyLayers) {
		return nil
	}
	const attributes = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: attributes, Propagation: unix.MS_PRIVATE})
}

// trees are detached mounts, by the IDs of their layers.
type trees map[string]int

// receive takes all that [Send] has sent.
func receive() trees {
	sent := trees{}
	id, rights := make([]byte, unix.NAME_MAX), make([]byte, unix.CmsgSpace(4))
	for {
		n, rightsSize, _, _, err := unix.Recvmsg(guest.LayersFD, id, rights, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
		if err != nil {
			return sent
		}
		if messages, _ := unix.ParseSocketControlMessage(rights[:rightsSize]); len(messages) == 1 {
			if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
				if earlier, twice := sent[string(id[:n])]; twice {
					unix.Close(earlier)
				}
				sent[string(id[:n])] = fds[0]
			}
		}
	}
}

func (t trees) mount(id string) error {
	tree, ok := t[id]
	if !ok {
		return errors.New("the layer has not arrived")
	}
	if err := os.MkdirAll(dirOf(id), 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("move_mount", unix.MoveMount(tree, "", unix.AT_FDCWD, dirOf(id), unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func (t trees) close() {
	for _, tree := range t {
		unix.Close(tree)
	}
}
