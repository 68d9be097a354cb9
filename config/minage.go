package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/units"
)

const defaultMinAge = MinAge(24 * time.Hour)

// ReleaseAge says which releases are too young to install.
type ReleaseAge struct {
	Min MinAge
	// Exclude holds names, such as "left-pad", and whole scopes, such as "@acme/*".
	Exclude []string
}

// MinAge is how old a release must be. Zero is "off".
type MinAge time.Duration

// String writes the age as the user would, such as "24h" or "7d".
func (a MinAge) String() string {
	switch d := time.Duration(a); {
	case d == 0:
		return "off"
	case d > units.Day && d%units.Day == 0:
		return fmt.Sprintf("%dd", d/units.Day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	default:
		return d.String()
	}
}

// ParseMinAge reads a duration, or "off".
func ParseMinAge(text string) (MinAge, error) {
	if strings.EqualFold(strings.TrimSpace(text), "off") {
		return 0, nil
	}
	duration, err := units.ParseDuration(text)
	if err != nil {
		return 0, hint.Wrap(fmt.Errorf("%s is not an age", quote(text)), `write a number and a unit (m, h, d or w), such as "2h" or "7d", or "off"`)
	}
	return MinAge(duration), nil
}

func parseMinAge(raw any) (MinAge, error) { return fromString(raw, `"24h" or "off"`, ParseMinAge) }

var packageOrScope = regexp.MustCompile(`^(@[\w.~-]+/(\*|[\w.~-]+)|[\w.~-]+)$`)

func parseAgeExclude(raw any) (string, error) {
	const example = `"left-pad", "@acme/ui" or "@acme/*"`
	return fromString(raw, example, func(text string) (string, error) {
		if !packageOrScope.MatchString(text) || len(text) > 214 {
			return "", hint.Wrap(fmt.Errorf("%s is neither a package nor a scope", quote(text)), "write each by itself and with no version, like %s", example)
		}
		return text, nil
	})
}

func widensMinAge(user *Config, age MinAge) string {
	switch {
	case age >= user.ReleaseAge.Min:
		return ""
	case age == 0:
		return "install releases however young they are"
	}
	return fmt.Sprintf("shorten the minimum release age from %v to %v", user.ReleaseAge.Min, age)
}

func widensAgeExclude(user *Config, name string) string {
	if slices.Contains(user.ReleaseAge.Exclude, name) {
		return ""
	}
	return "install releases of " + name + " however young they are"
}
