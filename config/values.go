package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/netpolicy"
)

const (
	maxCPUs = 1024
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// size is a number of bytes that prints with its unit.
type size int64

func (s size) String() string { return units.FormatSize(int64(s)) }

func wrongType(raw any, want, example string) error {
	found := "a date"
	switch raw.(type) {
	case string:
		found = "a string"
	case int64:
		found = "a number"
	case float64:
		found = "a decimal number"
	case bool:
		found = "true or false"
	case []any:
		found = "a list"
	case map[string]any:
		found = "a table"
	}
	return hint.Wrap(fmt.Errorf("expected %s, not %s", want, found), "write it like %s", example)
}

// fromString parses a value that has to be a string.
func fromString[T any](raw any, example string, parse func(string) (T, error)) (T, error) {
	text, ok := raw.(string)
	if !ok {
		var zero T
		return zero, wrongType(raw, "a string in quotes", example)
	}
	text = strings.TrimSpace(text)
	value, err := parse(text)
	if odd := textfile.Oddity(text); err != nil && odd != "" {
		err = hint.Wrap(err, "the value holds %s: type it again", odd)
	}
	return value, err
}

func parseMode(raw any) (netpolicy.Mode, error) {
	return fromString(raw, `"allow", "log", "ask", "deny" or "off"`, netpolicy.ParseMode)
}

func parseReadRule(raw any) (netpolicy.PathRule, error) {
	return fromString(raw, `"example.com/downloads"`, netpolicy.ParsePathRule)
}

func parseRule(raw any) (netpolicy.Rule, error) {
	return fromString(raw, `"*.example.com:443"`, netpolicy.ParseRule)
}

func parseDuration(raw any) (time.Duration, error) {
	return fromString(raw, `"30m"`, func(text string) (time.Duration, error) {
		duration, err := units.ParseDuration(text)
		if err == nil && duration == 0 {
			err = hint.Wrap(errors.New("the duration is zero"), `write how long to wait, such as "90s" or "365d"`)
		}
		return duration, err
	})
}

func sizeBetween(least, most int64) func(any) (size, error) {
	return func(raw any) (size, error) {
		return fromString(raw, `"2GB"`, func(text string) (size, error) {
			n, err := units.ParseSize(text)
			if err == nil && (n < least || n > most) {
				err = hint.Wrap(fmt.Errorf("%s is out of range", quote(text)), "choose from %v to %v", size(least), size(most))
			}
			// Hypervisors take whole megabytes.
			return size(n / units.MB * units.MB), err
		})
	}
}

func parseCPUs(raw any) (int, error) {
	n, ok := raw.(int64)
	if !ok {
		return 0, wrongType(raw, "a whole number", "2, without quotes")
	}
	if n < 1 || n > maxCPUs {
		return 0, hint.Wrap(fmt.Errorf("%d is out of range", n), "choose from 1 to %d", maxCPUs)
	}
	return int(n), nil
}

func parseBool(raw any) (bool, error) {
	value, ok := raw.(bool)
	if !ok {
		return false, wrongType(raw, "true or false", "false, without quotes")
	}
	return value, nil
}

func oneOf(choices ...string) func(any) (string, error) {
	return func(raw any) (string, error) {
		return fromString(raw, strconv.Quote(choices[0]), func(text string) (string, error) {
			if choice := strings.ToLower(text); slices.Contains(choices, choice) {
				return choice, nil
			}
			return "", hint.Wrap(fmt.Errorf("unknown value %s", quote(text)), "use one of %s", strings.Join(choices, ", "))
		})
	}
}

// parseVersion takes 22 for "22", but no decimal number: 22.10 would be 22.1.
func parseVersion(raw any) (string, error) {
	if major, ok := raw.(int64); ok && major >= 0 {
		return strconv.FormatInt(major, 10), nil
	}
	const example = `"22", "22.11.0" or "lts/*"`
	return fromString(raw, example, func(text string) (string, error) {
		if !consistsOf(text, letters+digits+" .-+*/^~<>=|") || len(text) > 100 {
			return "", hint.Wrap(fmt.Errorf("%s is not a version", quote(text)), "write it like %s", example)
		}
		return text, nil
	})
}

func parseVariable(raw any) (string, error) {
	return fromString(raw, `"NODE_ENV"`, func(name string) (string, error) {
		if before, _, ok := strings.Cut(name, "="); ok {
			return "", hint.Wrap(fmt.Errorf("%s is given a value", quote(before)), "list names only, and set values with --env or --env-file")
		}
		if !consistsOf(name, letters+digits+"_") || consistsOf(name[:1], digits) || len(name) > 128 {
			return "", hint.Wrap(fmt.Errorf("%s is not the name of a variable", quote(name)), `list each name in full, like "NODE_ENV"`)
		}
		return name, nil
	})
}

// parseSecret never quotes its input, which may be a token in the wrong place.
func parseSecret(raw any) (string, error) {
	name, err := parseVariable(raw)
	if err != nil {
		return "", hint.Wrap(errors.New("an item is not the name of a secret"),
			facts.ListSecretNames)
	}
	return name, nil
}

func parsePackage(raw any) (string, error) {
	return fromString(raw, `"jq"`, func(name string) (string, error) {
		if !consistsOf(name, letters[:26]+digits+"+.-") || len(name) > 100 {
			err := fmt.Errorf("%s is not the name of a Debian package", quote(name))
			return "", hint.Wrap(err, `write each name by itself, in lower case and with no version, like ["jq", "chromium"]`)
		}
		return name, nil
	})
}

// parseServer never quotes the URL, which may hold a password.
func parseServer(raw any) (string, error) {
	const example = `"https://mirror.example.com/path"`
	return fromString(raw, example, func(text string) (string, error) {
		if _, ok := parseHTTP(text); !ok {
			return "", hint.Wrap(errors.New("not an http or https URL"), "write it like %s", example)
		}
		return strings.TrimRight(text, "/"), nil
	})
}

func parseHTTP(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && textfile.Oddity(u.Host+u.Path) == ""
}

func consistsOf(text, characters string) bool {
	return text != "" && strings.Trim(text, characters) == ""
}

func quote(text string) string { return `"` + safetext.Line(text, 60) + `"` }
