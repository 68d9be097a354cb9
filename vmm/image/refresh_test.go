package image

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian"
	"github.com/fend-dev/fend/vmm/image/debian/debiantest"
)

const month = 30 * 24 * time.Hour

// patch publishes a kernel as a security update, and a time zone as a stable update.
func (a *testArchive) patch() {
	const version = "2"
	kernel := testPackage{version, "", maps.Clone(a.release["linux-image-6"].files)}
	kernel.files["boot/vmlinuz-6"] += version
	a.security["linux-image-6."+version] = kernel
	a.security["linux-image-cloud-"+a.arch] = testPackage{version: version, fields: "Depends: linux-image-6." + version + "\n"}
	a.updates["tzdata"] = testPackage{version, "", map[string]string{"usr/share/zone": version}}
	a.publishAll()
}

// backdate makes every time in the cache's notes earlier.
func backdate(t *testing.T, c *cache.Cache, by time.Duration) {
	t.Helper()
	for _, v := range c.All() {
		check(t, editNotes(c, v.ID, func(_ *cache.Info, n *notes) { n.Checked, n.Tried = checked(v).Add(-by), n.Tried.Add(-by) }))
	}
}

func (a *testArchive) mustHave(c *cache.Cache, packages ...string) *Image {
	a.t.Helper()
	img, err := a.with(c, packages...)
	check(a.t, err)
	return img
}

func (a *testArchive) refresh(c *cache.Cache, packages ...string) error {
	return Refresh(a.t.Context(), c, a.options(packages...), month)
}

func hasPatchedKernel(img *Image) bool {
	kernel, _ := os.ReadFile(img.Kernel())
	return strings.HasSuffix(string(kernel), "2")
}

func TestOldImageIsReplacedAndThenReclaimed(t *testing.T) {
	t.Parallel()
	a, c := newArchive(t, "amd64"), newCache(t, t.TempDir())
	old := a.mustHave(c)
	a.patch()
	if check(t, a.refresh(c)); a.asked(releaseFile) != 1 || old.Superseded(c) {
		t.Fatal("a young image was refreshed")
	}
	backdate(t, c, month)
	check(t, a.refresh(c))
	img := a.mustHave(c)
	if !old.Superseded(c) || img.Superseded(c) || !hasPatchedKernel(img) || describe(t, img, "usr/share/zone") != "2" {
		t.Fatalf("the new image lacks an update: %v", c.All())
	}
	old.Release()
	if check(t, c.Reclaim(month)); len(c.All()) != 2 {
		t.Error("the old image went before the new one had booted")
	}
	if check(t, Confirm(c, img.Info), c.Reclaim(month)); len(c.All()) != 1 {
		t.Errorf("the cache has %v", c.All())
	}
}

func TestNothingNewerRenewsTheDate(t *testing.T) {
	t.Parallel()
	a, c := newArchive(t, "amd64"), newCache(t, t.TempDir())
	old := a.mustHave(c)
	// As an older release stored it.
	check(t, c.Update(old.ID, func(info *cache.Info) { info.Notes, info.Built = nil, time.Now().Add(-2*month) }))
	if age := time.Since(Statuses(c, a.options())[0].Checked); age < 2*month {
		t.Errorf("its age is %v", age)
	}
	a.publishAll()
	check(t, a.refresh(c), a.refresh(c))
	if age := time.Since(Statuses(c, a.options())[0].Checked); age > time.Hour || len(c.All()) != 1 || a.asked(releaseFile) != 2 || a.asked(bashFile) != 1 {
		t.Errorf("its age is %v, after %q", age, a.requests)
	}
}

func TestRefreshNeverGoesBack(t *testing.T) {
	t.Parallel()
	replay := func(part string) func(*testArchive, map[string][]byte) {
		return func(a *testArchive, earlier map[string][]byte) {
			for path, data := range earlier {
				if strings.Contains(path, part) {
					a.files[path] = data
				}
			}
		}
	}
	for name, tc := range map[string]struct {
		change  func(*testArchive, map[string][]byte)
		undated bool
		want    string
	}{
		"older release":     {replay("/trixie/"), false, "has already used"},
		"older updates":     {replay("/trixie-updates/"), false, "has already used"},
		"older security":    {replay("/trixie-security/"), false, "has already used"},
		"withheld security": {func(a *testArchive, _ map[string][]byte) { a.change(securityFile, remove) }, false, "404"},
		"expired security":  {func(a *testArchive, _ map[string][]byte) { a.publishSecurity(time.Now().Add(-time.Hour)) }, false, "expired"},
		"0.2.0's kernel":    {replay("/trixie-security/"), true, "linux-image-6 1, and the image already has version 2"},
		"0.2.0's package":   {replay("/trixie-updates/"), true, "tzdata 1, and the image already has version 2"},
	} {
		t.Run(name, func(t *testing.T) {
			a, c := archiveWithJq(t), newCache(t, t.TempDir())
			earlier := maps.Clone(a.files)
			a.patch()
			img := a.mustHave(c)
			if tc.undated {
				check(t, c.Update(img.ID, func(info *cache.Info) { info.Notes = nil }))
			}
			tc.change(a, earlier)
			if _, err := Update(t.Context(), c, a.options()); err == nil || !strings.Contains(err.Error(), tc.want) || img.Superseded(c) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
			if _, err := a.with(c, "jq"); err == nil && name != "0.2.0's kernel" { // A copy keeps the kernel.
				t.Error("a copy went back")
			}
			// With no image to go back from, the same mirror will do.
			a.mustHave(newCache(t, t.TempDir()))
		})
	}
}

func TestFailedRefreshWaitsLongerEachTime(t *testing.T) {
	t.Parallel()
	a, c := newArchive(t, "amd64"), newCache(t, t.TempDir())
	old := a.mustHave(c)
	backdate(t, c, month)
	a.change(releaseFile, remove)
	for i, step := range []struct {
		wait  time.Duration
		tries bool
	}{{0, true}, {0, false}, {time.Hour, true}, {time.Hour, false}, {time.Hour, true}} {
		backdate(t, c, step.wait)
		if err := a.refresh(c); (err != nil) != step.tries || a.mustHave(c).ID != old.ID {
			t.Errorf("step %d: %v", i, err)
		}
	}
	if status := Statuses(c, a.options())[0]; !strings.Contains(status.Failure, "404") {
		t.Errorf("got %+v", status)
	}
	a.publishAll()
	if changed, err := Update(t.Context(), c, a.options()); changed || err != nil || Statuses(c, a.options())[0].Failure != "" {
		t.Errorf("changed is %v (%v): %+v", changed, err, Statuses(c, a.options()))
	}
}

func TestImageWithoutSecurityUpdatesIsDueInADay(t *testing.T) {
	t.Parallel()
	a, c := newArchive(t, "amd64"), newCache(t, t.TempDir())
	a.change(securityFile, remove)
	a.mustHave(c)
	lacked := Statuses(c, a.options())[0].NoSecurity
	a.publishAll()
	backdate(t, c, 24*time.Hour)
	check(t, a.refresh(c))
	if !lacked || Statuses(c, a.options())[0].NoSecurity || describe(t, a.mustHave(c), "usr/lib/libc") != "patched" {
		t.Errorf("lacked is %v, and then %+v", lacked, Statuses(c, a.options()))
	}
}

func TestStoppedRefreshHoldsNobodyUpAndIsResumed(t *testing.T) {
	t.Parallel()
	a, c := newArchive(t, "amd64"), newCache(t, t.TempDir())
	old := a.mustHave(c)
	backdate(t, c, month)
	a.patch()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := a.options()
	opts.Progress = func(p cache.Progress) {
		if strings.HasPrefix(p.Step.String(), "Writing") {
			if a.mustHave(c).ID != old.ID {
				t.Error("the old image is gone")
			}
			cancel()
		}
	}
	if err := Refresh(ctx, c, opts, month); !errors.Is(err, context.Canceled) || old.Superseded(c) {
		t.Fatalf("got %v", err)
	}
	if check(t, a.refresh(c)); !old.Superseded(c) || a.asked("/tzdata_2.deb") != 1 {
		t.Errorf("not resumed: %q", a.requests)
	}
}

func TestCopyWithPackagesFollowsTheBase(t *testing.T) {
	t.Parallel()
	a, c := archiveWithJq(t), newCache(t, t.TempDir())
	old := a.mustHave(c, "jq")
	a.patch()
	_, err := Update(t.Context(), c, a.options())
	check(t, err, Confirm(c, a.mustHave(c).Info), c.Reclaim(month))
	if before := a.asked(""); a.mustHave(c, "jq").ID != old.ID || a.asked("") != before {
		t.Error("a command would wait for a new copy")
	}
	check(t, a.refresh(c, "jq"))
	if img := a.mustHave(c, "jq"); !hasPatchedKernel(img) || describe(t, img, "usr/bin/jq") != "jq" {
		t.Errorf("the copy did not follow: %v", c.All())
	}
	a.security["jq"] = testPackage{"2", "", map[string]string{"usr/bin/jq": "patched"}}
	a.publishAll()
	backdate(t, c, month)
	if check(t, a.refresh(c, "jq")); describe(t, a.mustHave(c, "jq"), "usr/bin/jq") != "patched" {
		t.Error("the project's own package was not updated")
	}
}

func TestImageThatDoesNotBootIsNotBuiltAgain(t *testing.T) {
	t.Parallel()
	a, c := archiveWithJq(t), newCache(t, t.TempDir())
	if _, err := Previous(t.Context(), c, a.options()); !errors.Is(err, ErrNoPrevious) {
		t.Errorf("in an empty cache: %v", err)
	}
	old := a.mustHave(c)
	a.patch()
	backdate(t, c, month)
	check(t, a.refresh(c))
	bad, badCopy := a.mustHave(c), a.mustHave(c, "jq")
	for _, packages := range [][]string{nil, {"jq"}} {
		previous, err := Previous(t.Context(), c, a.options(packages...))
		check(t, err)
		if previous.Release(); hasPatchedKernel(previous) || badCopy.State != cache.OnTrial {
			t.Errorf("with %v, the previous image has the new kernel", packages)
		}
	}
	check(t, Reject(c, bad.Info, errors.New("a panic")))
	backdate(t, c, 24*time.Hour)
	check(t, a.refresh(c))
	if status := Statuses(c, a.options())[0]; a.mustHave(c).ID != old.ID || a.asked("/linux-image-6.2_2.deb") != 1 || !strings.Contains(status.BootFailure, "a panic") {
		t.Errorf("got %+v after %q", status, a.requests)
	}
	if changed, err := Update(t.Context(), c, a.options()); !changed || err != nil || a.mustHave(c).ID != bad.ID {
		t.Errorf("it got no second trial: %v", err)
	}
}

func TestSecondMirrorMakesUpForTheFirst(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*testArchive){
		"down": func(a *testArchive) {
			a.intercept = func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }
		},
		"forged":         func(a *testArchive) { a.key = debiantest.NewKey(a.t); a.publishAll() },
		"stale":          func(a *testArchive) { a.date = a.date.Add(-month); a.publishAll() },
		"expired":        func(a *testArchive) { a.publishSecurity(time.Now().Add(-time.Hour)) },
		"no security":    func(a *testArchive) { a.change("/debian-security/", remove) },
		"a wrong index":  func(a *testArchive) { a.change("/main/", flipBit) },
		"a wrong file":   func(a *testArchive) { a.change(bashFile, flipBit) },
		"a missing file": func(a *testArchive) { a.change("/pool/libc_", remove) },
	} {
		t.Run(name, func(t *testing.T) {
			first, second, c := newArchive(t, "amd64"), newArchive(t, "amd64"), newCache(t, t.TempDir())
			second.mustHave(c)
			first.key = second.key
			first.patch()
			second.patch()
			spoil(first)
			opts := second.options()
			opts.Mirror = first.url
			if _, err := Update(t.Context(), c, opts); err == nil {
				t.Fatal("the first mirror will do by itself")
			}
			opts.source = debian.Source{Release: []string{first.url, second.url}, Security: []string{first.url + "-security", second.url + "-security"}}
			_, err := Update(t.Context(), c, opts)
			check(t, err)
			if img := second.mustHave(c); !hasPatchedKernel(img) || describe(t, img, "usr/lib/libc") != "patched" {
				t.Error("the image lacks an update")
			}
		})
	}
}
