package facts

import (
	"fmt"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/units"
)

// AgeUnknown is a package that was refused because the age of its releases could not be told.
type AgeUnknown struct{ Err error }

func (f AgeUnknown) Message() Message {
	return Message{Text: safetext.Line(f.Err.Error(), 500), Remedy: hint.Of(f.Err)}
}

// ReleaseWithheld is a release that a command needed, and that is younger than the minimum age.
type ReleaseWithheld struct {
	Name, Version string
	Age, Min      time.Duration
	// Wait is how long until it can be had. It is zero for all but the last of a list, which has the remedy.
	Wait time.Duration
	// More counts the packages that are not in the list.
	More int
}

func (f ReleaseWithheld) Message() Message {
	m := Message{Text: fmt.Sprintf("%s was withheld: it is %s old, and the minimum release age is %s%s",
		Release(f.Name, f.Version), Age(f.Age), Age(f.Min), andLikewise(f.More))}
	if f.Wait > 0 {
		m.Remedy = fmt.Sprintf("try again in %s, or if you trust it, use `fend --min-age off COMMAND` or list it in audit.min_age_exclude", Age(f.Wait))
	}
	return m
}

// WasTooYoung is why a release was withheld, as the call log keeps it.
type WasTooYoung struct{ Age, Min time.Duration }

func (f WasTooYoung) Message() Message {
	return Message{Text: fmt.Sprintf("it was %s old, and the minimum release age was %s", Age(f.Age), Age(f.Min))}
}

// OlderReleaseChosen is a package of which a command got an older release, since the newest is too young.
type OlderReleaseChosen struct {
	Name, Chosen, Newest string
	Age, Min             time.Duration
	// More counts the other such packages.
	More int
	// Indirect says that the user has named none of them.
	Indirect bool
}

func (f OlderReleaseChosen) Message() Message {
	return Message{
		Text:   fmt.Sprintf("chose %s, since %s is only %s old%s", Release(f.Name, f.Chosen), safetext.Line(f.Newest, 100), Age(f.Age), andLikewise(f.More)),
		Remedy: fmt.Sprintf("releases are withheld for %s; `fend --min-age off COMMAND` gets the newest", Age(f.Min)),
	}
}

// OlderReleaseSufficed is the short form of [OlderReleaseChosen], for a command that succeeded. Nested says that
// another command started it.
type OlderReleaseSufficed struct {
	Chosen OlderReleaseChosen
	Nested bool
}

func (f OlderReleaseSufficed) Message() Message {
	m := Message{Text: f.Chosen.Message().Text + " (see --min-age)", Timing: InSummary}
	if f.Nested {
		m.Timing = CanWait // the parent may be a shell, whose summary is a long way off
	}
	return m
}

// Release returns name@version, safe to print.
func Release(name, version string) string {
	return safetext.Line(name, 214) + "@" + safetext.Line(version, 100)
}

// Age rounds d to a unit that suits it.
func Age(d time.Duration) string {
	switch {
	case d >= 3*units.Day:
		return count(int(d.Round(units.Day)/units.Day), "day")
	case d >= 2*time.Hour || d.Round(time.Minute) == time.Hour:
		return count(int(d.Round(time.Hour)/time.Hour), "hour")
	}
	return count(max(int(d.Round(time.Minute)/time.Minute), 1), "minute")
}

func andLikewise(n int) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprintf(" (and likewise for %s)", count(n, "more package"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
