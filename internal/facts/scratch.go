package facts

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/units"
)

// InScratch says that a command runs outside any project. Tool says that it is one of the user's tools.
type InScratch struct {
	Dir  string
	Tool bool
}

func (f InScratch) Message() Message {
	text := safetext.Path(f.Dir) + " is not a project, so this runs in an empty scratch workspace"
	if f.Tool {
		text += ", where a tool keeps no login"
	}
	return Message{Text: text}
}

// ScratchNotClosed is a scratch workspace whose files could not be taken out of it.
type ScratchNotClosed struct {
	Dir string
	Err error
}

func (f ScratchNotClosed) Message() Message {
	return Message{Urgent: true, Text: fmt.Sprintf("what the command made is still in %s: %v", f.Dir, f.Err)}
}

// ScratchChangesLost says that held changes could not be written. Dir is the folder that they were to follow out
// of the workspace, if any.
type ScratchChangesLost struct {
	Dir string
	Err error
}

func (f ScratchChangesLost) Message() Message {
	if f.Dir == "" {
		return Message{Urgent: true, Text: fmt.Sprintf("some of the command's held changes are lost: %v", f.Err)}
	}
	return Message{Urgent: true, Text: fmt.Sprintf("the changes that were held in %s are lost: %v", safetext.Path(f.Dir), f.Err)}
}

// maxScratchFiles is how many of a workspace's files a message names.
const maxScratchFiles = 20

// ScratchHasProtected are protected files that a command made in a scratch workspace.
type ScratchHasProtected struct{ Paths []string }

func (f ScratchHasProtected) Message() Message {
	var paths []string
	for _, path := range f.Paths[:min(len(f.Paths), maxScratchFiles)] {
		paths = append(paths, safetext.Path(path))
	}
	return Message{Urgent: true, Text: "the command made files that your tools run or trust, so look at them first: " + strings.Join(paths, ", ")}
}

// A ScratchFile is a file or folder at the top of a scratch workspace.
type ScratchFile struct {
	Name string
	Type fs.FileMode
}

func listScratchFiles(files []ScratchFile) string {
	var names []string
	for _, file := range files[:min(len(files), maxScratchFiles)] {
		name := safetext.Line(file.Name, 80)
		if file.Type.IsDir() {
			name += "/"
		} else if file.Type&fs.ModeSymlink != 0 {
			name += " (a symlink)"
		}
		names = append(names, name)
	}
	if more := len(files) - maxScratchFiles; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// MoveQuestion asks whether files may move from a scratch workspace to Dest.
type MoveQuestion struct {
	Files []ScratchFile
	Dest  string
}

func (f MoveQuestion) Message() Message {
	return Message{Text: fmt.Sprintf("the command made %s\nMove to %s?", listScratchFiles(f.Files), safetext.Path(f.Dest))}
}

// Kept says where the files of a scratch workspace stay, and for how long.
type Kept struct {
	Dir string
	For time.Duration
}

func (k Kept) message(text string) Message {
	return Message{Urgent: true, Text: text, Remedy: fmt.Sprintf("kept for %d days in %s", k.For/units.Day, safetext.Path(k.Dir))}
}

// NothingMoved says that none of a scratch workspace's files could move to the caller's folder.
type NothingMoved struct {
	Err  error
	Kept Kept
}

func (f NothingMoved) Message() Message {
	return f.Kept.message("nothing was moved, since " + f.Err.Error())
}

// MoveFailed are files that could not move to Dest.
type MoveFailed struct {
	Files []ScratchFile
	Dest  string
	Err   error
	Kept  Kept
}

func (f MoveFailed) Message() Message {
	return f.Kept.message(fmt.Sprintf("did not move %s to %s: %s", listScratchFiles(f.Files), safetext.Path(f.Dest), safetext.Path(f.Err.Error())))
}

// MoveNotApproved are files that move only if the user agrees.
type MoveNotApproved struct {
	Files []ScratchFile
	Kept  Kept
}

func (f MoveNotApproved) Message() Message {
	return f.Kept.message("not moved here without your yes: " + listScratchFiles(f.Files))
}
