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
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// recheck is the state of one command's checks of what its sandbox already has.
type recheck struct {
	// mu is held during a check.
	mu     sync.Mutex
	locked *Lockfiles
	// last and err are of the latest check, and lastRead is of the latest read in a registry.
	last, lastRead time.Time
	err            error
	// emptied is set once the caches have been emptied under the running command.
	emptied bool
}

// Before checks what the sandbox already has, and what the lockfiles name, before
// the command starts. A command that fetches packages always waits for OSV, and
// any other only when [Inventory.due] says so. An error means that malware is still there.
func (g *Gate) Before(ctx context.Context, locked *Lockfiles, fetches bool) error {
	if g.isOff() {
		return nil
	}
	g.recheck.mu.Lock()
	defer g.recheck.mu.Unlock()
	g.recheck.locked = locked
	if fetches || g.Inventory.due(locked) || g.holdsKnownMalware(locked) {
		unaudited, err := g.checkSandbox(ctx, fetches)
		g.recheck.emptied = false // the command has not started
		if unaudited != nil && fetches {
			g.Unknown(unaudited)
		}
		return err
	}
	if g.Inventory.claimRefresh() {
		g.Background(func(ctx context.Context) {
			// The auditor remembers any malware, and so the next command deletes it.
			packages, end := g.Inventory.beginCheck(locked)
			_, err := g.Auditor.Check(ctx, packages)
			end(err == nil)
		})
	}
	return nil
}

// readPause is the pause in a command's reads after which the next one may be
// another program's, as when npx is run twice in one shell.
const readPause = time.Second

// BeforeRead does the check of [Gate.Before] for a command that turns out to use a
// registry, such as a script that runs npx. The command may use its caches next.
// emptied says that they have been emptied while it ran.
func (g *Gate) BeforeRead(ctx context.Context) (emptied bool, _ error) {
	if g.isOff() {
		return false, nil
	}
	r := &g.recheck
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.lastRead = time.Now() }()
	anotherProgram := !g.DirectInstall && !r.lastRead.IsZero() && time.Since(r.lastRead) > readPause
	if time.Since(r.last) < freshFor && !anotherProgram {
		return r.emptied, r.err
	}
	unaudited, err := g.checkSandbox(ctx, true)
	if unaudited != nil {
		g.noteUnaudited(unaudited, false)
	}
	return r.emptied, err
}

// holdsKnownMalware runs before every command, so it repeats no search that has found nothing.
func (g *Gate) holdsKnownMalware(locked *Lockfiles) bool {
	revision := g.Auditor.Known.Revision()
	if revision == 0 || !g.Rules.Blocks(string(audit.Malware)) {
		return false
	}
	inv := g.Inventory
	inv.mu.Lock()
	s := search{revision, inv.file, locked, strings.Join(slices.Sorted(slices.Values(g.Auditor.PrivateScopes)), " ")}
	repeated := s == inv.fruitless
	inv.mu.Unlock()
	if repeated {
		return false
	}
	if slices.ContainsFunc(inv.withLockfiles(locked), func(p lockfile.Package) bool { return len(g.Auditor.KnownFindings(p)) > 0 }) {
		return true
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.fruitless = s
	return false
}

// checkSandbox asks OSV about all that the sandbox has, and deletes what the rules
// block. The caller holds recheck.mu.
func (g *Gate) checkSandbox(ctx context.Context, fetches bool) (unaudited, err error) {
	r := &g.recheck
	unaudited = g.completeInventory(ctx)
	packages, end := g.Inventory.beginCheck(r.locked)
	g.lookups.turn.Lock()
	outage, err := g.askOSV(ctx, packages)
	g.lookups.turn.Unlock()
	if err != nil {
		return nil, err
	}
	unaudited = cmp.Or(unaudited, outage)
	end(unaudited == nil)

	malware, inCaches := g.harmful(packages)
	if !g.Rules.Blocks(string(audit.Malware)) {
		if fetches { // so that the user is warned, although the caches may serve it
			err = g.want(malware...)
		}
		malware = nil
	}
	if len(malware)+len(inCaches) > 0 {
		err = g.purge(ctx, malware, inCaches)
	}
	if ctx.Err() == nil {
		r.last, r.err = time.Now(), err
	}
	return unaudited, err
}

// harmful returns those of packages that are malware, and those that the rules block and the caches may hold.
func (g *Gate) harmful(packages []lockfile.Package) (malware, inCaches []lockfile.Package) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, release := range packages {
		a := g.answers[release]
		if isMalware(a) {
			malware = append(malware, release)
		}
		if g.firstBlocking(a) != nil && g.Inventory.isCached(release) {
			inCaches = append(inCaches, release)
		}
	}
	return lockfile.Distinct(malware), lockfile.Distinct(inCaches)
}

// emptyCaches reports whether there were any. The caller holds recheck.mu.
func (g *Gate) emptyCaches(ctx context.Context) (bool, error) {
	g.recheck.emptied = true
	return g.Sandbox.EmptyCaches(ctx)
}

// completeInventory deals with a sandbox whose downloads were not all recorded. Its
// caches are emptied, and what is installed in it becomes the inventory.
func (g *Gate) completeInventory(ctx context.Context) error {
	g.Inventory.cleaning.Lock()
	defer g.Inventory.cleaning.Unlock()
	if g.Inventory.isComplete() {
		return nil
	}
	emptied, err := g.emptyCaches(ctx)
	var copies []installed.Copy
	if err == nil {
		copies, err = g.Sandbox.List(ctx)
	}
	if err == nil {
		err = g.Inventory.rebuild(copies)
	}
	if err != nil {
		return hint.Wrap(fmt.Errorf("not audited: cannot tell which packages the sandbox already has: %w", err), "`fend clean` starts it afresh")
	}
	if emptied {
		g.Notify("emptied the sandbox's package caches, since there was no record of what they held", "")
	}
	return nil
}

// purge deletes each installed copy of malware, and the caches if they may hold any of inCaches.
func (g *Gate) purge(ctx context.Context, malware, inCaches []lockfile.Package) (err error) {
	g.Inventory.cleaning.Lock()
	defer g.Inventory.cleaning.Unlock()
	if len(inCaches) > 0 {
		if _, err = g.emptyCaches(ctx); err == nil {
			g.Notify("emptied the sandbox's package caches, which held "+g.describe(inCaches), "")
		}
	}
	if err == nil && len(malware) > 0 {
		err = g.removeCopies(ctx, malware)
	}
	if err != nil {
		err = fmt.Errorf("the sandbox may still have %s, which could not be deleted: %w", g.describe(lockfile.Distinct(slices.Concat(malware, inCaches))), err)
		return hint.Wrap(err, "delete node_modules or the virtual environment on the host, and run `fend clean`")
	}
	g.Inventory.notePurge(malware, len(inCaches) > 0)
	return nil
}

func (g *Gate) removeCopies(ctx context.Context, malware []lockfile.Package) error {
	copies, err := g.Sandbox.List(ctx)
	copies = slices.DeleteFunc(copies, func(c installed.Copy) bool {
		return !slices.ContainsFunc(malware, func(p lockfile.Package) bool { return isCopyOf(c, p) })
	})
	if err != nil || len(copies) == 0 {
		return err
	}
	if err := g.Sandbox.Remove(ctx, copies); err != nil {
		return err
	}
	g.noteDeleted(malware, copies)
	for _, c := range copies[:min(len(copies), maxNamed)] {
		g.Notify(fmt.Sprintf("deleted %s, since %v is malware", safetext.Line(strings.TrimPrefix(c.Path, g.Sandbox.Project+"/"), 300), c.Package),
			"if it has run before, replace the secrets that it could read; `fend log` shows where it connected")
	}
	if len(copies) > maxNamed {
		g.Notify(fmt.Sprintf("deleted %d more copies of malware", len(copies)-maxNamed), "")
	}
	return nil
}

func isCopyOf(c installed.Copy, p lockfile.Package) bool {
	return osv.NameOf(p) == osv.NameOf(c.Package) && (osv.IsVersionOf(p, c.Package.Version) || osv.IsVersionOf(c.Package, p.Version))
}

func (g *Gate) noteDeleted(malware []lockfile.Package, copies []installed.Copy) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, release := range malware {
		findings := g.answers[release].findings
		if len(findings) > 0 && !slices.Contains(g.deleted, findings[0]) && slices.ContainsFunc(copies, func(c installed.Copy) bool { return isCopyOf(c, release) }) {
			g.deleted = append(g.deleted, findings[0])
		}
	}
}

const maxNamed = 5

// describe names the first few of packages, each with its worst finding.
func (g *Gate) describe(packages []lockfile.Package) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var names []string
	for _, release := range packages[:min(len(packages), maxNamed)] {
		name := release.String()
		if findings := g.answers[release].findings; len(findings) > 0 {
			name += fmt.Sprintf(" (%s, %s)", findings[0].Severity, findings[0].ID)
		}
		names = append(names, name)
	}
	if len(packages) > maxNamed {
		names = append(names, fmt.Sprintf("%d more", len(packages)-maxNamed))
	}
	return strings.Join(names, ", ")
}
