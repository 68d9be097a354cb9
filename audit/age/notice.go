package age

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/packument"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/safetext"
)

// maxNamed is how many missing releases get a notice each.
const maxNamed = 3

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
func (f *Filter) Notices(args []string, output string) (notices []facts.Fact) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.failures) > 0 {
		notices = append(notices, facts.AgeUnknown{Err: f.failures[slices.Min(slices.Collect(maps.Keys(f.failures)))]})
	}
	missing, replaced := f.differences(args, output)
	named := missing[:min(len(missing), maxNamed)]
	for i, d := range named {
		fact := f.tooYoung(d.name, d.version, f.packages[d.name])
		if i < len(named)-1 {
			fact.Wait = 0
		} else {
			fact.More = len(missing) - len(named)
		}
		notices = append(notices, fact)
	}
	if len(replaced) > 0 && len(missing) == 0 {
		d := replaced[0]
		notices = append(notices, facts.OlderReleaseChosen{
			Name: d.name, Chosen: d.instead, Newest: d.version, More: len(replaced) - 1, Indirect: !d.direct,
			Age: time.Since(f.packages[d.name].withheld[d.version].published), Min: f.Min,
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
			Release: facts.Release(d.name, d.version), Instead: safetext.Line(d.instead, 100),
			Why: facts.WasTooYoung{Age: age, Min: f.Min}.Message().Text,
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

func (f *Filter) tooYoung(name, version string, p *packageResult) facts.ReleaseWithheld {
	age := time.Since(p.withheld[version].published)
	return facts.ReleaseWithheld{Name: name, Version: version, Age: age, Min: f.Min, Wait: cmp.Or(max(f.Min-age, 0), siblingDelay)}
}
