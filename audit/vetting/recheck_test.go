package vetting

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/config"
)

const standard = config.AuditStandard

func TestWhichCommandsWaitForOSV(t *testing.T) {
	r := newRig(t)
	d := r.command(standard)
	equal(t, "with nothing to check", r.start(d, true), "[] []")
	check(t, d.Download(t.Context(), release("a")))
	equal(t, "a command that fetches nothing", r.start(r.command(standard), false), "[] []")
	equal(t, "one that fetches", r.start(r.command(standard), true), "[a] []")

	r.lock("b")
	equal(t, "with a new lockfile", r.start(r.command(standard), false), "[a b] []")
	d = r.command(standard)
	equal(t, "with the same lockfile", r.start(d, false), "[] []")
	asked := len(r.osv.Asked())
	_, err := d.BeforeRead(t.Context())
	check(t, err)
	equal(t, "queries once it reads from a registry", len(r.osv.Asked())-asked, 2)

	d.recheck.lastRead = time.Now().Add(-2 * readPause)
	_, err = d.BeforeRead(t.Context())
	check(t, err)
	equal(t, "queries once it reads again after a pause", len(r.osv.Asked())-asked, 4)

	d.Inventory.attempted = time.Now().Add(-overdueAfter - time.Minute)
	equal(t, "a day later", r.start(r.command(standard), false), "[a b] []")
	r.inventories = &Inventories{}
	r.failOnce()
	r.start(r.command(standard), false)
	equal(t, "after a failed check", r.start(r.command(standard), false), "[] []")
	equal(t, "checks in the background", len(r.background), 0)
}

func TestMalwareFoundInTheBackgroundIsDeletedByTheNextCommand(t *testing.T) {
	r := newRig(t)
	d := r.command(standard)
	r.start(d, true)
	check(t, d.Download(t.Context(), release("a")))
	r.install("a", "b")
	r.osv.Put(osvtest.Malware("MAL-2", "a", "1.0.0"))
	d.Inventory.attempted = time.Now().Add(-answerLifetime - time.Minute)
	equal(t, "two commands", r.start(r.command(standard), false)+r.start(r.command(standard), false), "[] [][] []")
	equal(t, "checks in the background", len(r.background), 1)
	r.background[0](t.Context())

	r.failOnce()
	d = r.command(standard)
	equal(t, "the next one, in an outage", r.start(d, false), "[] [empty list remove /a]")
	if deleted := d.Outcome().Deleted; len(deleted) != 1 || deleted[0].ID != "MAL-2" {
		t.Errorf("it reports that it deleted %v", deleted)
	}
	equal(t, "the one after", r.start(r.command(standard), true), "[] []")
}

func TestWhatAnotherProjectHasLearnedAppliesAtOnce(t *testing.T) {
	r, other := newRig(t), newRig(t)
	other.osv, other.known = r.osv, r.known
	running := r.command(standard)
	r.start(running, true)
	check(t, running.Download(t.Context(), release("a")))
	_ = other.command(standard).Download(t.Context(), release("listed"))
	equal(t, "while only other malware is known", r.start(r.command(standard), false), "[] []")

	r.osv.Put(osvtest.Malware("MAL-2", "a", "1.0.0"))
	_ = other.command(standard).Download(t.Context(), release("a"))
	equal(t, "the running command is refused it", running.Download(t.Context(), release("a")) != nil, true)
	equal(t, "the next command", r.start(r.command(standard), false), "[a] [empty list]")
}

func TestWhatIsDeletedAtEachLevel(t *testing.T) {
	for _, c := range []struct{ level, downloaded, locked, want string }{
		{standard, "listed", "a", "[a listed] [empty list remove /listed]"},
		{standard, "a", "listed", "[a listed] [list remove /listed]"},
		{standard, "high", "high", "[high] []"},
		{config.AuditStrict, "high", "high", "[high] [empty]"},
		{config.AuditWarn, "listed", "listed", "[listed] []"},
		{config.AuditOff, "listed", "listed", "[] []"},
	} {
		r := newRig(t)
		check(t, r.command(config.AuditOff).Download(t.Context(), release(c.downloaded)))
		r.lock(c.locked)
		r.install("a", "listed", "high")
		r.inventories = &Inventories{}
		equal(t, c.level, r.start(r.command(c.level), false), c.want)
		if again := r.start(r.command(c.level), true); strings.Contains(again, "empty") {
			t.Errorf("%s empties the caches again: %s", c.level, again)
		}
	}
}

func TestMalwareThatCannotBeDeletedStopsEveryCommand(t *testing.T) {
	r := newRig(t)
	check(t, r.command(config.AuditOff).Download(t.Context(), release("listed")))
	r.failure = errors.New("read-only")
	for range 2 {
		d := r.command(standard)
		if err := d.Before(t.Context(), d.Inventory.Lockfiles(r.root, ".", false), false); err == nil || !strings.Contains(err.Error(), "listed@1.0.0") {
			t.Errorf("got %v", err)
		}
	}
}

func TestASandboxWithoutAWholeRecordStartsAgain(t *testing.T) {
	for name, text := range map[string]string{"missing": "", "cut": `{"version": 1}` + "\n" + `{"ecosystem": "npm", "na`, "damaged": "\x00"} {
		r := newRig(t)
		r.hadSandbox = true
		if text != "" {
			check(t, os.WriteFile(filepath.Join(r.state, inventoryFile), []byte(text), 0o600))
		}
		r.install("global", "own", "listed")
		r.start(r.command(config.AuditOff), true)
		r.inventories = &Inventories{}
		equal(t, name, r.start(r.command(standard), false), "[global listed] [empty list list remove /listed]")
		r.inventories = &Inventories{}
		equal(t, name+", in the next helper", r.start(r.command(standard), false), "[global] []")
	}
}

func TestANewerInventoryIsRefusedUntouched(t *testing.T) {
	const text = `{"version": 2, "incomplete": []}`
	path := filepath.Join(t.TempDir(), inventoryFile)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	_, err := new(Inventories).Open(filepath.Dir(path), nil)
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "has format 2") || string(after) != text {
		t.Errorf("got %v, and the file is %s", err, after)
	}
}
