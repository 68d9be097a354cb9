package vetting

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/installed"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// recheck is the state of one command's checks of what its sandbox already has.
type recheck struct {
	// mu is held during a check.
	mu     sync.Mutex
	locked *Lockfiles
	// last and err are the time and the result of the latest check. lastRead is the time of
	// the latest read from a registry.
	last, lastRead time.Time
	err            error
	// emptied is set once the caches have been emptied under the running command.
	emptied bool
}

// Before checks what the sandbox already has, and what the lockfiles name, before the
// command starts. A command that fetches packages always waits for OSV, and any other only
// when [Inventory.checkIsDue] says so. An error means that malware is still there.
func (d *DownloadAuditor) Before(ctx context.Context, locked *Lockfiles, fetches bool) error {
	if d.isOff() {
		return nil
	}
	d.recheck.mu.Lock()
	defer d.recheck.mu.Unlock()
	d.recheck.locked = locked
	if fetches || d.Inventory.checkIsDue(locked) || d.holdsKnownMalware(locked) {
		unaudited, err := d.checkSandbox(ctx, fetches)
		d.recheck.emptied = false // the command has not started
		if unaudited != nil && fetches {
			d.NoteUnchecked(unaudited)
		}
		return err
	}
	if d.Inventory.claimRefresh() {
		d.Background(func(ctx context.Context) {
			// The auditor remembers any malware, and so the next command deletes it.
			packages, end := d.Inventory.beginCheck(locked)
			_, err := d.Auditor.Check(ctx, packages)
			end(err == nil)
		})
	}
	return nil
}

// readPause is the pause in a command's reads after which the next one may be
// another program's, as when npx is run twice in one shell.
const readPause = time.Second

// BeforeRead does the check of [DownloadAuditor.Before] for a command that turns out to use
// a registry, such as a script that runs npx, since that command may use its caches next.
// emptied says that the caches have been emptied while it ran.
func (d *DownloadAuditor) BeforeRead(ctx context.Context) (emptied bool, _ error) {
	if d.isOff() {
		return false, nil
	}
	r := &d.recheck
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.lastRead = time.Now() }()
	anotherProgram := !d.DirectInstall && !r.lastRead.IsZero() && time.Since(r.lastRead) > readPause
	if time.Since(r.last) < answerLifetime && !anotherProgram {
		return r.emptied, r.err
	}
	unaudited, err := d.checkSandbox(ctx, true)
	if unaudited != nil {
		d.noteUnaudited(unaudited, false)
	}
	return r.emptied, err
}

// holdsKnownMalware reports whether the sandbox or the lockfiles have malware that is
// already known. It runs before every command, so it skips a search whose inputs are those
// of the last empty one.
func (d *DownloadAuditor) holdsKnownMalware(locked *Lockfiles) bool {
	revision := d.Auditor.Known.Revision()
	if revision == 0 || !d.Rules.Blocks(string(audit.Malware)) {
		return false
	}
	inv := d.Inventory
	inv.mu.Lock()
	s := malwareSearch{revision, inv.file, locked, strings.Join(slices.Sorted(slices.Values(d.Auditor.PrivateScopes)), " ")}
	repeated := s == inv.lastEmptySearch
	inv.mu.Unlock()
	if repeated {
		return false
	}
	if slices.ContainsFunc(inv.withLockfiles(locked), func(p lockfile.Package) bool { return len(d.Auditor.KnownFindings(p)) > 0 }) {
		return true
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.lastEmptySearch = s
	return false
}

// checkSandbox asks OSV about all that the sandbox has, and deletes what the rules
// block. The caller holds recheck.mu.
func (d *DownloadAuditor) checkSandbox(ctx context.Context, fetches bool) (unaudited, err error) {
	r := &d.recheck
	unaudited = d.completeInventory(ctx)
	packages, end := d.Inventory.beginCheck(r.locked)
	d.lookups.batchMu.Lock()
	outage, err := d.askOSV(ctx, packages)
	d.lookups.batchMu.Unlock()
	if err != nil {
		return nil, err
	}
	unaudited = cmp.Or(unaudited, outage)
	end(unaudited == nil)

	malware, inCaches := d.blockedPackages(packages)
	if !d.Rules.Blocks(string(audit.Malware)) {
		if fetches { // so that the user is warned, although the caches may serve it
			err = d.want(malware...)
		}
		malware = nil
	}
	if len(malware)+len(inCaches) > 0 {
		err = d.purge(ctx, malware, inCaches)
	}
	if ctx.Err() == nil {
		r.last, r.err = time.Now(), err
	}
	return unaudited, err
}

// blockedPackages returns those of packages that are malware, and those that the rules block and the caches may hold.
func (d *DownloadAuditor) blockedPackages(packages []lockfile.Package) (malware, inCaches []lockfile.Package) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, release := range packages {
		a := d.answers[release]
		if isMalware(a) {
			malware = append(malware, release)
		}
		if d.firstBlocking(a) != nil && d.Inventory.isCached(release) {
			inCaches = append(inCaches, release)
		}
	}
	return lockfile.Distinct(malware), lockfile.Distinct(inCaches)
}

// emptyCaches reports whether there were any. The caller holds recheck.mu.
func (d *DownloadAuditor) emptyCaches(ctx context.Context) (bool, error) {
	d.recheck.emptied = true
	return d.Sandbox.EmptyCaches(ctx)
}

// completeInventory deals with a sandbox whose downloads were not all recorded. Its
// caches are emptied, and what is installed in it becomes the inventory.
func (d *DownloadAuditor) completeInventory(ctx context.Context) error {
	d.Inventory.cleaning.Lock()
	defer d.Inventory.cleaning.Unlock()
	if d.Inventory.isComplete() {
		return nil
	}
	emptied, err := d.emptyCaches(ctx)
	var copies []installed.Copy
	if err == nil {
		copies, err = d.Sandbox.List(ctx)
	}
	if err == nil {
		err = d.Inventory.rebuild(copies)
	}
	if err != nil {
		return hint.Wrap(fmt.Errorf("not audited: cannot tell which packages the sandbox already has: %w", err), facts.CleanAfresh)
	}
	if emptied {
		d.Notify(facts.CachesEmptied{})
	}
	return nil
}

// purge deletes each installed copy of malware, and the caches if they may hold any of inCaches.
func (d *DownloadAuditor) purge(ctx context.Context, malware, inCaches []lockfile.Package) (err error) {
	d.Inventory.cleaning.Lock()
	defer d.Inventory.cleaning.Unlock()
	if len(inCaches) > 0 {
		if _, err = d.emptyCaches(ctx); err == nil {
			d.Notify(facts.CachesEmptied{Held: d.describe(inCaches)})
		}
	}
	if err == nil && len(malware) > 0 {
		err = d.removeCopies(ctx, malware)
	}
	if err != nil {
		err = fmt.Errorf("the sandbox may still have %s, which could not be deleted: %w", d.describe(lockfile.Distinct(slices.Concat(malware, inCaches))), err)
		return hint.Wrap(err, facts.DeletePackagesAndClean)
	}
	d.Inventory.notePurge(malware, len(inCaches) > 0)
	return nil
}

func (d *DownloadAuditor) removeCopies(ctx context.Context, malware []lockfile.Package) error {
	copies, err := d.Sandbox.List(ctx)
	copies = slices.DeleteFunc(copies, func(c installed.Copy) bool {
		return !slices.ContainsFunc(malware, func(p lockfile.Package) bool { return isCopyOf(c, p) })
	})
	if err != nil || len(copies) == 0 {
		return err
	}
	if err := d.Sandbox.Remove(ctx, copies); err != nil {
		return err
	}
	d.noteDeleted(malware, copies)
	for _, c := range copies[:min(len(copies), maxNamed)] {
		d.Notify(facts.MalwareDeleted{Path: strings.TrimPrefix(c.Path, d.Sandbox.Project+"/"), Package: c.Package.String()})
	}
	if len(copies) > maxNamed {
		d.Notify(facts.MoreMalwareDeleted{Count: len(copies) - maxNamed})
	}
	return nil
}

func isCopyOf(c installed.Copy, p lockfile.Package) bool {
	return osv.NameOf(p) == osv.NameOf(c.Package) && (osv.IsVersionOf(p, c.Package.Version) || osv.IsVersionOf(c.Package, p.Version))
}

func (d *DownloadAuditor) noteDeleted(malware []lockfile.Package, copies []installed.Copy) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, release := range malware {
		findings := d.answers[release].findings
		if len(findings) > 0 && !slices.Contains(d.deleted, findings[0]) && slices.ContainsFunc(copies, func(c installed.Copy) bool { return isCopyOf(c, release) }) {
			d.deleted = append(d.deleted, findings[0])
		}
	}
}

// maxNamed is how many deleted copies of malware get a notice each.
const maxNamed = 5

// describe pairs each of packages with its worst finding.
func (d *DownloadAuditor) describe(packages []lockfile.Package) (list facts.BlockedPackages) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, release := range packages {
		p := facts.BlockedPackage{Release: release.String()}
		if findings := d.answers[release].findings; len(findings) > 0 {
			p.Severity, p.Advisory = string(findings[0].Severity), findings[0].ID
		}
		list = append(list, p)
	}
	return list
}
