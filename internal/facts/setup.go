package facts

import (
	"fmt"
	"time"

	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/units"
)

// Remedies that take no arguments.
const (
	MendCache            = "its copy in the cache may be damaged, which `fend setup` mends"
	RunSetup             = "run `fend setup`"
	UpdateImage          = "run `fend setup --update`"
	DeleteFolderAndSetup = "delete the folder that holds it, and run `fend setup`"
	DeleteAndSetup       = "delete it, and run `fend setup`"
)

// FreeSpace is the remedy for a disk that lacks room for fend's files.
func FreeSpace(bytes int64) string {
	return fmt.Sprintf("free %s there, or run `fend clean --all`", units.FormatSize(bytes))
}

// Ready ends `fend setup`.
type Ready struct{ Versions string }

func (f Ready) Message() Message {
	return Message{Text: "ready, with " + f.Versions}
}

// ImageUpdate is the result of `fend setup --update`.
type ImageUpdate struct{ Changed bool }

func (f ImageUpdate) Message() Message {
	if f.Changed {
		return Message{Text: "updated the image; a sandbox takes it once its running commands have ended"}
	}
	return Message{Text: "the image is up to date"}
}

// ImageAge is the line of `fend doctor` about an image. It has a remedy only if something is wrong.
type ImageAge struct {
	// Checked is when the image was last known to be up to date, which was Age ago.
	Checked time.Time
	Age     time.Duration
	// Extended is set for the image that has a project's runtime.packages.
	NotBuilt, Extended, Overdue, RefreshOff, NoSecurity bool
	// Failure says why the last update failed, and BootFailure why a newer image is not used.
	Failure, BootFailure string
	FailedAt             time.Time
}

// Name returns the name of the check.
func (f ImageAge) Name() string {
	if f.Extended {
		return "image with runtime.packages"
	}
	return "image"
}

func (f ImageAge) Message() Message {
	if f.NotBuilt {
		return Message{Text: "not built yet"}
	}
	m := Message{Text: fmt.Sprintf("%s old (%s)", count(int(f.Age/units.Day), "day"), f.Checked.Local().Format(time.DateOnly))}
	if f.Overdue {
		m.Text += ", and due for an update"
	} else if f.RefreshOff {
		m.Text += `, and host.image_refresh is "off"`
	}
	if f.NoSecurity {
		m.Text += "; it lacks Debian's security updates"
	}
	if f.Failure != "" && (f.Overdue || f.NoSecurity) {
		m.Text += "; " + safetext.Line("the last update failed at "+f.FailedAt.Local().Format("2006-01-02 15:04")+": "+f.Failure, 1000)
	}
	if f.BootFailure != "" {
		m.Text += "; a newer one does not boot: " + safetext.Line(f.BootFailure, 1000)
	}
	if f.Overdue || f.NoSecurity || f.BootFailure != "" {
		m.Remedy = UpdateImage
	}
	return m
}

// ImageRejected is an updated image that failed its first boot.
type ImageRejected struct{ Err error }

func (f ImageRejected) Message() Message {
	return Message{Text: fmt.Sprintf("the updated image does not boot, so fend goes on with the one before (%v)", f.Err)}
}

// SuiteSkipped is an optional part of Debian's archive that could not be read.
type SuiteSkipped struct {
	Title string
	Err   error
}

func (f SuiteSkipped) Message() Message {
	return Message{Text: "building the image without Debian's " + f.Title + ": " + f.Err.Error()}
}

// The details of [DescribeDamage].
const (
	LayerNotAsBuilt   = "its files are not those that were built"
	LayerFilesMissing = "its files are missing"
)

// LayerFileChanged is the detail of [DescribeDamage] for one file.
func LayerFileChanged(name string) string { return name + " has changed" }

// DescribeDamage names a damaged layer, and says what was found.
func DescribeDamage(layer, detail string) string { return layer + " is damaged: " + detail }

// LayerDamaged is damage that `fend setup` has found in a layer.
type LayerDamaged struct {
	Damage string
	// Lost says that it could not be repaired in place, and Tool that it held one of the user's tools.
	Lost, Tool bool
}

func (f LayerDamaged) Message() Message {
	switch {
	case f.Lost && f.Tool:
		return Message{Text: f.Damage + "; fend installs it again"}
	case f.Lost:
		return Message{Text: f.Damage + "; fend builds it again where it is needed"}
	}
	return Message{Text: f.Damage + "; that is now mended"}
}

// ManagerSkipped is a package manager that could not be fetched, and that the command may not need.
type ManagerSkipped struct {
	Name string
	Err  error
}

func (f ManagerSkipped) Message() Message {
	return Message{Text: fmt.Sprintf("going on without %s: %v", f.Name, f.Err)}
}
