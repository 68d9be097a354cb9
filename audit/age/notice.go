package age

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/packument"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/units"
)

// maxNamed is how many missing releases get a notice each.
const maxNamed = 3

// A Notice is safe to print.
type Notice struct {
	Text, Hint string
	// Missing is true if the command did not get a package at all.
	Missing bool
	// Indirect is true if it only got older releases of packages that the user has not named.
	Indirect bool
}

// A difference is a release that the command would have got without the filter.
type difference struct {
	name, version string
	// instead is the version that it got, or empty.
	instead string
	// direct is true if the user named the package.
	direct bool
}

// Notices says what difference the filter made to a command that has ended, if
// any. args are its arguments, and output is the end of its output if it failed.
func (f *Filter) Notices(args []string, output string) (notices []Notice) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.failures) > 0 {
		err := f.failures[slices.Min(slices.Collect(maps.Keys(f.failures)))]
		notices = append(notices, Notice{Text: safetext.Line(err.Error(), 500), Hint: hint.Of(err), Missing: true})
	}
	missing, replaced := f.differences(args, output)
	for i, d := range missing[:min(len(missing), maxNamed)] {
		err := f.tooYoung(d.name, d.version, f.packages[d.name])
		notices = append(notices, Notice{Text: err.Error(), Missing: true})
		if last := &notices[len(notices)-1]; i == min(len(missing), maxNamed)-1 {
			last.Text, last.Hint = last.Text+andMore(len(missing)-maxNamed), hint.Of(err)
		}
	}
	if len(replaced) > 0 && len(missing) == 0 {
		d := replaced[0]
		notices = append(notices, Notice{
			Text: fmt.Sprintf("chose %s, since %s is only %s old%s", displayRelease(d.name, d.instead), safetext.Line(d.version, 100),
				formatAge(time.Since(f.packages[d.name].withheld[d.version].published)), andMore(len(replaced)-1)),
			Hint:     fmt.Sprintf("releases are withheld for %s; `fend --min-age off COMMAND` gets the newest", formatAge(f.Min)),
			Indirect: !d.direct,
		})
	}
	return notices
}

// A Withheld is a release that the command would have got without the filter. Its text is safe to print.
type Withheld struct {
	Release, Why string
	// Instead is the version that it got, if any.
	Instead string
}

// Withheld lists all that [Filter.Notices] sums up, for the same arguments.
func (f *Filter) Withheld(args []string, output string) (list []Withheld) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, d := range slices.Concat(f.differences(args, output)) {
		age := time.Since(f.packages[d.name].withheld[d.version].published)
		list = append(list, Withheld{
			Release: displayRelease(d.name, d.version), Instead: safetext.Line(d.instead, 100),
			Why: fmt.Sprintf("it was %s old, and the minimum release age was %s", formatAge(age), formatAge(f.Min)),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(f.failures)) {
		list = append(list, Withheld{Release: safetext.Line(name, 214), Why: safetext.Line(f.failures[name].Error(), 500)})
	}
	return list
}

// differences returns the releases that the command lacks, and those that it got an older one for. The caller holds mu.
func (f *Filter) differences(args []string, output string) (missing, replaced []difference) {
	if len(f.packages) == 0 {
		return nil, nil
	}
	asked := wantedVersions{typed: packument.InArguments(args), declared: f.Project.dependencies(), failed: packument.InOutput(output), got: f.newReleases()}
	for _, name := range slices.Sorted(maps.Keys(f.packages)) {
		switch d := f.differenceFor(name, asked); {
		case d.version == "":
		case d.instead == "":
			missing = append(missing, d)
		case d.direct:
			replaced = slices.Insert(replaced, 0, d)
		default:
			replaced = append(replaced, d)
		}
	}
	return missing, replaced
}

// wantedVersions is what is known about the versions that a command wanted. The gateway sees
// which packages it looks up, but not which versions.
type wantedVersions struct {
	// These are from its arguments, from package.json, and from its error messages.
	typed, declared, failed packument.Wanted
	// got maps a name to the versions that the command downloaded or added to the lockfile.
	got map[string][]string
}

// newReleases returns the versions that the command downloaded or added to a lockfile. The
// caller holds mu.
func (f *Filter) newReleases() map[string][]string {
	got := map[string][]string{}
	for _, release := range slices.AppendSeq(f.Project.lockedNow(), maps.Keys(f.downloaded)) {
		if !f.Project.isLocked(release) {
			got[release.Name] = append(got[release.Name], release.Version)
		}
	}
	return got
}

// differenceFor returns how the filter changed what the command got of one package, or the
// zero value. The caller holds mu.
func (f *Filter) differenceFor(name string, asked wantedVersions) difference {
	p, got := f.packages[name], asked.got[name]
	if p.refused != "" {
		return difference{name: name, version: p.refused}
	}
	compare := func(wanted string) difference {
		if version := p.all.Pick(wanted); p.withholds(version) {
			return difference{name: name, version: version, instead: p.kept.Pick(wanted)}
		}
		return difference{}
	}
	direct := slices.Concat(asked.typed[name], asked.declared[name])
	for _, wanted := range slices.Concat(direct, asked.failed[name]) {
		if d := compare(wanted); d.version != "" && d.instead == "" && (len(got) == 0 || slices.Contains(asked.failed[name], wanted)) {
			return d
		}
	}
	for _, wanted := range direct {
		// No download and no lockfile shows what npx takes from its cache, or what `npm view` prints.
		unseen := len(got) == 0 && slices.Contains(asked.typed[name], wanted)
		if d := compare(wanted); d.instead != "" && (unseen || slices.Contains(got, d.instead)) {
			d.direct = true
			return d
		}
	}
	for _, version := range got {
		// Most dependencies of dependencies have a caret range.
		_, pinned := f.pinnedUntil[lockfile.Package{Name: name, Version: version}]
		if d := compare("^" + version); len(direct) == 0 && !pinned && d.instead == version {
			return d
		}
	}
	// Last, look for a withheld platform binary whose parent, which has the same version, was
	// installed.
	for version, release := range p.withheld {
		if release.forPlatform && len(got) == 0 && asked.gotAny(version) {
			return difference{name: name, version: version}
		}
	}
	return difference{}
}

func (r wantedVersions) gotAny(version string) bool {
	for _, versions := range r.got {
		if slices.Contains(versions, version) {
			return true
		}
	}
	return false
}

func (f *Filter) tooYoung(name, version string, p *packageResult) error {
	age := time.Since(p.withheld[version].published)
	err := fmt.Errorf("%s was withheld: it is %s old, and the minimum release age is %s", displayRelease(name, version), formatAge(age), formatAge(f.Min))
	return hint.Wrap(err, "try again in %s, or if you trust it, use `fend --min-age off COMMAND` or list it in audit.min_age_exclude",
		formatAge(cmp.Or(max(f.Min-age, 0), siblingDelay)))
}

func displayRelease(name, version string) string {
	return safetext.Line(name, 214) + "@" + safetext.Line(version, 100)
}

func andMore(n int) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprintf(" (and likewise for %s)", count(n, "more package"))
}

// formatAge rounds d to a unit that suits it.
func formatAge(d time.Duration) string {
	switch {
	case d >= 3*units.Day:
		return count(int(d.Round(units.Day)/units.Day), "day")
	case d >= 2*time.Hour || d.Round(time.Minute) == time.Hour:
		return count(int(d.Round(time.Hour)/time.Hour), "hour")
	}
	return count(max(int(d.Round(time.Minute)/time.Minute), 1), "minute")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
