package vetting

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// overdueAfter is the age of the last check at which any command waits for a new one.
const overdueAfter = 24 * time.Hour

// schedule says when a sandbox's packages were last checked. It lives in memory,
// so the first command after the helper's start checks them. The inventory's mu guards it.
type schedule struct {
	// attempted is when the last check ended, or one in the background began.
	attempted time.Time
	failed    bool
	// unchecked counts the downloads that OSV has not answered for, and retried
	// is that count as of the last check.
	unchecked, retried int
	// lockfiles are by their stamp.
	lockfiles map[string]*Lockfiles
	// lastEmptySearch is the last search for known malware that found none.
	lastEmptySearch malwareSearch
}

// A malwareSearch holds the inputs that decide whether a sandbox has known malware.
type malwareSearch struct {
	knownRevision int
	// inventory is replaced at each write of the file.
	inventory     os.FileInfo
	locked        *Lockfiles
	privateScopes string
}

// Lockfiles are those that apply in one folder of a project.
type Lockfiles struct {
	// Files has the JavaScript lockfiles that could be read, and Err is about the others: see
	// [lockfile.ErrorFor].
	Files []lockfile.File
	Err   error

	// packages lists the releases in Files, and those in Python's lockfiles.
	packages []lockfile.Package
	// checked is guarded by the inventory's mu.
	checked bool
}

// maxLockfiles is how many sets of them are kept for a project.
const maxLockfiles = 8

// Lockfiles returns those of a folder of the project. Unless reread is set, it
// reads them only if they seem to have changed.
func (inv *Inventory) Lockfiles(root, subdir string, reread bool) *Lockfiles {
	stamp := lockfile.Stamp(root, subdir)
	inv.mu.Lock()
	known := inv.lockfiles[stamp]
	inv.mu.Unlock()
	if known != nil && !reread {
		return known
	}
	l := &Lockfiles{}
	if l.Files, l.Err = lockfile.Find(root, subdir); errors.Is(l.Err, lockfile.ErrNone) {
		l.Err = nil
	}
	// A Python lockfile that does not parse is left for its tool to report. Its downloads are
	// still audited.
	python, _ := lockfile.FindPython(root, subdir)
	for _, file := range slices.Concat(l.Files, python) {
		l.packages = append(l.packages, file.Packages...)
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.lockfiles == nil || len(inv.lockfiles) >= maxLockfiles {
		inv.lockfiles = map[string]*Lockfiles{}
	}
	inv.lockfiles[stamp] = l
	return l
}

// Integrity returns the digests that the lockfiles give for a release, or "" if they differ.
func (l *Lockfiles) Integrity(release lockfile.Package) (integrity string) {
	for _, file := range l.Files {
		switch given := file.Details[release].Integrity; {
		case integrity == "":
			integrity = given
		case given != "" && given != integrity:
			return ""
		}
	}
	return integrity
}

// Of returns the packages in the lockfiles of one program.
func (l *Lockfiles) Of(program string) (packages []lockfile.Package) {
	for _, file := range l.Files {
		if file.Manager.Program() == program {
			packages = append(packages, file.Packages...)
		}
	}
	return packages
}

// checkIsDue reports whether a command that fetches nothing must wait for a check. After a
// failed one it need not, or every command would be slow while OSV is out of reach.
func (inv *Inventory) checkIsDue(locked *Lockfiles) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	// Round drops the monotonic clock, which stands still while a laptop sleeps.
	overdue := time.Since(inv.attempted.Round(0)) > overdueAfter
	return overdue || inv.retried < inv.unchecked || (!inv.failed && (inv.incomplete || (!locked.checked && len(locked.packages) > 0)))
}

// retryAfter is how soon a failed check is repeated in the background.
const retryAfter = 10 * time.Second

// claimRefresh reports whether the caller should start a check in the background.
func (inv *Inventory) claimRefresh() bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if age := time.Since(inv.attempted.Round(0)); age < retryAfter || (age < answerLifetime && !inv.failed) {
		return false
	}
	inv.attempted = time.Now()
	return true
}

func (inv *Inventory) noteChecked(locked *Lockfiles) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	locked.checked = true
}

// beginCheck returns the packages to check. Call end with whether OSV answered, unless the check was abandoned.
func (inv *Inventory) beginCheck(locked *Lockfiles) (packages []lockfile.Package, end func(answered bool)) {
	inv.mu.Lock()
	covered := inv.unchecked
	inv.mu.Unlock()
	return inv.withLockfiles(locked), func(answered bool) {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.attempted, inv.failed, inv.retried = time.Now(), !answered, min(covered, inv.unchecked)
		if locked != nil && answered {
			locked.checked = true
		}
	}
}
