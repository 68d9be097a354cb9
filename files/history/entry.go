// Package history records what commands do to a project's folder: the old contents of what
// they changed, for undo, and the changes that are held until the user applies them. Start
// at [Keeper.Open].
//
// A [Store] is one project's history, with a record for each command and an [Entry] for each
// changed path. A change "lands" when it is written to the host's folder. A change is "held"
// when the command sees it but the host's folder does not.
//   - stream.go, recording.go, held.go, presave.go, end.go: recording a running
//     command.
//   - store.go, record.go, contents.go: the files on disk.
//   - apply.go, undo.go, handover.go: what the user can do with a record.
//   - write.go, tree.go, database.go, attributes.go: writing to the project safely.
//   - gitloss.go, gitundo.go: finding what a command destroyed of git's history, and
//     restoring it.
//   - review.go, summary.go, diff.go: views for clients.
//
// Nothing that a sandbox sends is trusted, and neither is the folder, which a command may be
// rearranging meanwhile. No code here follows a symlink.
package history

import (
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A State is what has become of a change.
type State string

// The states, as the API spells them. An entry with an empty state turned out to change nothing.
const (
	Held      State = "held"
	Applied   State = "applied"
	Discarded State = "discarded"
	Undone    State = "undone"
)

// A Name is a path from the project's root. It need not be UTF-8, so JSON gets it with Go's escapes.
type Name string

// MarshalText implements [encoding.TextMarshaler].
func (n Name) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(n))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Name) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = Name(name)
	return err
}

// maxPath is the longest path, and the longest target of a symlink, that Linux takes.
const maxPath = 4096

func (n Name) valid() bool {
	return len(n) <= maxPath && !strings.ContainsRune(string(n), 0) && fs.ValidPath(strings.ToValidUTF8(string(n), "?"))
}

// Within reports whether n is dir or lies below it.
func (n Name) Within(dir Name) bool {
	return dir == "." || n == dir || strings.HasPrefix(string(n), string(dir)+"/")
}

// A Stamp is enough to tell that a file has changed. The zero value is no file.
// A folder has only a mode, since its size and time follow its entries.
type Stamp struct {
	// Mode is as in stat.
	Mode uint32 `json:"mode,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Modified is Unix time in nanoseconds.
	Modified int64 `json:"modified,omitempty"`
}

func (s Stamp) kind() uint32 { return s.Mode & unix.S_IFMT }

// Exists reports whether there is a file at all.
func (s Stamp) Exists() bool { return s.Mode != 0 }

// IsFolder reports whether the file is one.
func (s Stamp) IsFolder() bool { return s.kind() == unix.S_IFDIR }

// IsRegular reports whether the file is an ordinary one.
func (s Stamp) IsRegular() bool { return s.kind() == unix.S_IFREG }

// IsSymlink reports whether the file is one. Its target counts as its contents.
func (s Stamp) IsSymlink() bool { return s.kind() == unix.S_IFLNK }

func (s Stamp) hasContents() bool { return s.IsRegular() || s.IsSymlink() }

// sameMode leaves out the permissions of a symlink, which differ between systems and mean nothing.
func (s Stamp) sameMode(other Stamp) bool {
	return s.Mode == other.Mode || s.IsSymlink() && other.IsSymlink()
}

// FileMode returns the mode as package fs has it.
func (s Stamp) FileMode() fs.FileMode {
	mode := fs.FileMode(s.Mode) & fs.ModePerm
	for bit, flag := range map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky} {
		if s.Mode&bit != 0 {
			mode |= flag
		}
	}
	switch {
	case s.IsFolder():
		mode |= fs.ModeDir
	case s.IsSymlink():
		mode |= fs.ModeSymlink
	}
	return mode
}

// A Version is a file at one time.
type Version struct {
	Stamp
	// Inode is set for a file with several hard links, which undo keeps.
	Inode uint64 `json:"inode,omitempty"`
	// Sum is the SHA-256 of the contents, if that is known.
	Sum string `json:"sum,omitempty"`
	// Stored says where the record has the contents, if it has them.
	Stored *Location `json:"stored,omitempty"`
}

// available reports whether the version could be put in place.
func (v Version) available() bool { return !v.hasContents() || v.Stored != nil }

// An Entry is one command's change to one path. A path has a second one if
// somebody else changed the file between two of the command's changes.
type Entry struct {
	// N numbers a record's entries in the order of their first change.
	N      int     `json:"n"`
	Path   Name    `json:"path"`
	State  State   `json:"state,omitempty"`
	Reason string  `json:"reason,omitempty"`
	Before Version `json:"before,omitzero"`
	After  Version `json:"after,omitzero"`
	// Tokens is set if the command saw the file without its tokens. They must be restored
	// into After when it is applied.
	Tokens protect.TokenFile `json:"tokens,omitempty"`
	// From is the earlier path of something whose contents undo does not save, such as
	// node_modules, if its parent folder was renamed. Undo moves it back.
	From Name `json:"from,omitempty"`
	// Pending says that the file was saved, and that the sandbox has not yet said how it left it.
	Pending bool `json:"pending,omitempty"`
	// Repeated says that this is the path's second entry.
	Repeated bool `json:"repeated,omitempty"`
	// Git marks a part of git's history, which is never listed. Once the command has ended,
	// such an entry is either dropped or marked as Lost, and undo restores only the latter.
	Git  bool `json:"git,omitempty"`
	Lost bool `json:"lost,omitempty"`
	// Ref is set if what was lost is a ref. Before then has its old value.
	Ref *RefChange `json:"ref,omitempty"`
}

// Change returns "added", "modified" or "deleted".
func (e *Entry) Change() string {
	switch {
	case !e.Before.Exists():
		return "added"
	case !e.After.Exists():
		return "deleted"
	}
	return "modified"
}

// IsFolder reports whether the entry is about one.
func (e *Entry) IsFolder() bool {
	return e.After.IsFolder() || !e.After.Exists() && e.Before.IsFolder()
}

// isVisible reports whether the user sees the entry. It is false for a move (From), for git's
// files, and for a file that was saved but is not known to have changed.
func (e *Entry) isVisible() bool {
	return e.State != "" && e.From == "" && !e.Git && (e.State != Applied || e.hasChanged())
}

// hasChanged is true also of a change that kept the file's size and time, which After.Sum marks.
func (e *Entry) hasChanged() bool { return e.Before.Stamp != e.After.Stamp || e.After.Sum != "" }
