package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/units"
)

// Remedies that take no arguments.
const (
	RunDoctor         = "run `fend doctor`"
	RaiseGuestTimeout = "run `fend doctor`; on a slow or busy machine, raise host.guest_timeout"
	CheckMemory       = "run `fend doctor`, and check that vm.memory is not too small"
	FreeSpaceOrClean  = "free some space on the host, or delete the sandbox's disk with `fend clean`"
	RestartAndCheck   = "`fend stop` restarts the sandbox, and `fend doctor` checks the host"
	FinishAllOrStop   = "let them end, or end them with `fend stop`"
	FinishOrStop      = "let that command finish, or end it with `fend stop`"
	Restart           = "`fend stop` restarts it"
)

// EnableEitherDriver is the remedy when neither a VM nor process isolation can run. forVM is the VM's own
// remedy.
func EnableEitherDriver(forVM string) string {
	return fmt.Sprintf("%s; `fend doctor` lists the other way", strings.TrimSuffix(forVM, "."))
}

// SharesKernel says that a sandbox uses process isolation, since no hardware VM can run.
type SharesKernel struct{}

func (SharesKernel) Message() Message {
	return Message{Text: "no hardware VM here, so this sandbox shares the host's kernel (see `fend doctor`)"}
}

// Emulated says that a VM runs without hardware virtualisation.
type Emulated struct{}

func (Emulated) Message() Message {
	return Message{Text: "no hardware virtualisation here, so this VM is emulated and slow (see `fend doctor`)"}
}

// Paused says that the user has paused a sandbox while commands run in it.
type Paused struct{}

func (Paused) Message() Message {
	return Message{Text: "the sandbox is paused", Remedy: "resume it from the menu bar, or by running any command in the project"}
}

// A BootSetting is something that a sandbox cannot change while it runs.
type BootSetting uint8

// The settings that need a restart.
const (
	BootFolder BootSetting = iota
	BootGitFolder
	BootPrivateFolders
	BootDriver
	BootPackages
	BootSize
)

// A BootChange is how a running sandbox differs from the one that a command needs.
type BootChange struct {
	Setting BootSetting
	// For [BootDriver], Isolation is what the command asks for, and Driver is what runs.
	Isolation, Driver string
}

func (c BootChange) text() string {
	return [...]string{
		BootFolder:         "the project's folder was replaced",
		BootGitFolder:      "the project's git folder has moved",
		BootPrivateFolders: "files.private has changed",
		BootDriver:         fmt.Sprintf("isolation %q takes another driver than %s", c.Isolation, c.Driver),
		BootPackages:       "runtime.packages has changed",
		BootSize:           "the sandbox's size has changed",
	}[c.Setting]
}

// RestartPending is a change that a busy sandbox cannot take yet, and that the command can do without.
type RestartPending struct{ Change BootChange }

func (f RestartPending) Message() Message {
	return Message{Text: f.Change.text() + "; that takes effect once its running commands have ended"}
}

// RestartNeeded is a change that a busy sandbox cannot take yet, and that the command needs.
type RestartNeeded struct{ Change BootChange }

func (f RestartNeeded) Message() Message {
	return Message{Text: f.Change.text() + ", and the sandbox is still running a command", Remedy: FinishOrStop}
}

// Replaced is a sandbox that failed before a command could start in it.
type Replaced struct{ Err error }

func (f Replaced) Message() Message {
	return Message{Text: f.Err.Error() + "; starting a new one"}
}

// NestedCommandFailed is a command that another started, and that fend could not run.
type NestedCommandFailed struct {
	Line string
	Err  error
}

func (f NestedCommandFailed) Message() Message {
	return Message{Urgent: true, Text: "`" + f.Line + "`: " + f.Err.Error(), Remedy: hint.Of(f.Err)}
}

// ImpossibleStatus is why a command counts as failed if the guest reports a status that no process can have.
func ImpossibleStatus(status int32) string {
	return fmt.Sprintf("the sandbox reported the impossible exit status %d", status)
}

// OutOfMemory says that the sandbox's kernel has killed a process.
type OutOfMemory struct{ Memory int64 }

func (f OutOfMemory) Message() Message {
	return Message{
		Text:   fmt.Sprintf("the sandbox ran out of memory (%s), and a process was killed", units.FormatSize(f.Memory)),
		Remedy: fmt.Sprintf("raise the limit: put memory = %q under [vm] in .fend.toml", units.FormatSize(2*f.Memory)),
	}
}

// DiskFull says that the sandbox has no room for its own files. Only a VM has a disk of its own, of this Size.
type DiskFull struct {
	VM   bool
	Size int64
}

func (f DiskFull) Message() Message {
	if !f.VM {
		return Message{
			Text:   "the host's disk that holds FEND_HOME, and so the sandbox's ~, /tmp and node_modules, is full",
			Remedy: "delete files there with `fend rm`, or start afresh with `fend clean`",
		}
	}
	return Message{
		Text:   fmt.Sprintf("the sandbox's own disk (%s), which holds ~, /tmp and node_modules, is full", units.FormatSize(f.Size)),
		Remedy: "delete files there with `fend rm`, raise disk under [vm] in .fend.toml, or start afresh with `fend clean`",
	}
}

// ProjectDiskFull says that a write to the project failed for lack of room.
type ProjectDiskFull struct{}

func (ProjectDiskFull) Message() Message {
	return Message{Text: "the host's disk that holds the project is full", Remedy: "free some space on it"}
}

// DiskWritesFailing says that the host has no room for writes to the sandbox's disk.
type DiskWritesFailing struct{}

func (DiskWritesFailing) Message() Message {
	return Message{
		Text: "the host's disk that holds FEND_HOME has filled up, so writes to the sandbox's ~ and /tmp " +
			"may be lost: free some space on it, and the next command repairs the sandbox's disk",
	}
}

// DiskRepaired says that the sandbox's disk was repaired during a boot.
type DiskRepaired struct{}

func (DiskRepaired) Message() Message {
	return Message{Text: "the sandbox's disk had lost writes, and was repaired; the latest files in its ~ may be missing"}
}

// DiskReplaced says that the sandbox's disk was beyond repair.
type DiskReplaced struct{}

func (DiskReplaced) Message() Message {
	return Message{
		Text: "the sandbox's disk could not be repaired, so it gets a new one: what was in its ~ is lost, " +
			"and the project's files, rules and changes are kept",
	}
}

// DiskNotShrunk is a disk that is larger than the settings ask for.
type DiskNotShrunk struct{ Size int64 }

func (f DiskNotShrunk) Message() Message {
	return Message{Text: fmt.Sprintf("the sandbox's disk stays at %s: only `fend clean` makes a smaller one", units.FormatSize(f.Size))}
}
