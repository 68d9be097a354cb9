// Package settings decides which of the user's own settings of npm, pnpm, yarn, bun, pip and
// uv are passed to the sandbox, and knows the files and variables that hold them. It does no
// I/O. Start with [Filter] and [Files].
//
// A fixed list of settings would go stale with each release of a package manager, and a
// restriction that it missed would be lost. But people also keep secrets in these files,
// under any name. So a setting is judged by its value and by the words of its name. true and
// false cannot be secrets, so they are passed. Other plain values are passed if the name
// says that they set a policy.
package settings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Values are settings by name. A value is text, a bool, a number, a []any or more Values.
type Values = map[string]any

var (
	// credentialWords mark a setting that is passed only if its value is true or false.
	credentialWords = strings.Fields(`auth authtoken token password passwd pass passphrase secret key apikey otp pin
		cert credential credentials ident user username login license`)
	// identityWords mark a switch that needs the host's keys or network, which the sandbox lacks.
	identityWords = strings.Fields(`auth sign ssl tls certs proxy keyring telemetry`)
	// hostWords mark a setting that describes the host or the user, and restricts nothing.
	hostWords = strings.Fields(`dir folder path prefix cache store home global local proxy noproxy host registry registries
		server url index mirror site ca shell editor browser viewer options agent init author email scope message
		version python msvs cpu os libc arch last telemetry keyring heading`)
	// policyWords mark a setting that limits what is installed or run, or how.
	policyWords = strings.Fields(`allow allowed approved preapproved deny block blocked ignore ignored exclude excludes
		include omit only never binary build strict trust verify require required policy age audit scanner checksum
		immutable frozen constraint constraints prior min minimum max limit timeout retry retries concurrency mode strategy`)
	// otherNames are settings that may be passed, although their words do not show it.
	otherNames = strings.Fields(`access auto before color default-semver-range-prefix global-pnpmfile index-strategy linker
		lockfile-version loglevel maxsockets node-linker override prefer prerelease python-downloads python-preference
		replace-registry-host resolution save-prefix tag umask`)
)

var (
	nameWord = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z0-9]+`)
	// A plain word may be a package with a scope, a range or a date, but no path and no URL.
	plainWord = regexp.MustCompile(`^(!?@[\w.*-]+/)?[\w.:+^~<>=@*|!-]*$`)
	plainName = regexp.MustCompile(`^(@[\w.*-]+/)?[\w.@*-]+$`)
)

const maxValueLength = 1000

// Known returns common settings of npm, against which misspelt keys are matched.
func Known() []string {
	return append(strings.Fields(`allow-directory allow-file allow-git allow-remote allow-scripts audit audit-level
		auto-install-peers engine-strict fetch-retries fetch-retry-factor fetch-retry-maxtimeout fetch-retry-mintimeout
		fetch-timeout foreground-scripts format-package-lock fund ignore-scripts install-links install-strategy
		legacy-peer-deps min-release-age minimum-release-age omit-lockfile-registry-resolved package-lock prefer-dedupe
		prefer-offline prefer-online progress save save-exact strict-allow-scripts strict-peer-dependencies
		strict-peer-deps unicode update-notifier`), "before", "color", "lockfile-version", "loglevel", "maxsockets",
		"replace-registry-host", "save-prefix")
}

// A Loss is a setting that may restrict a package manager, and that the sandbox does not get in full.
type Loss struct {
	Name string
	// Unknown says that the value is plain, but fend cannot tell it from a secret.
	Unknown bool
}

// Filter returns the values that may be passed to the sandbox. None of them contains one of secrets.
func Filter(values Values, secrets []string) (kept Values, lost []Loss) {
	f := filter{secrets: secrets}
	kept = f.table(values, "", false)
	return kept, f.lost
}

type filter struct {
	secrets []string
	lost    []Loss
}

// words splits a name in any of the tools' styles: a-b, aB, A_B and --a.b.
func words(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(nameWord.FindAllString(name, -1), " ")))
}

// Kebab returns a name as an npmrc spells it.
func Kebab(name string) string { return strings.Join(words(name), "-") }

func hasAny(name string, set []string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(set, word) })
}

func isPolicy(name string) bool {
	kebab := Kebab(name)
	return slices.Contains(otherNames, kebab) || slices.Contains(Known(), kebab) || hasAny(name, policyWords) && !hasAny(name, hostWords)
}

// table filters settings. Below a policy, as in allowBuilds.esbuild, the keys name packages and not settings.
func (f *filter) table(values Values, path string, belowPolicy bool) Values {
	kept := Values{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !plainName.MatchString(name) || f.holdsSecret(name) {
			continue
		}
		if value := f.value(name, values[name], path, belowPolicy); value != nil {
			kept[name] = value
		}
	}
	return kept
}

// value returns nil for a setting that stays on the host.
func (f *filter) value(name string, value any, path string, belowPolicy bool) any {
	policy := belowPolicy || isPolicy(name)
	if date, ok := value.(time.Time); ok {
		value = date.Format(time.RFC3339)
	}
	if isSwitch(value) {
		if hasAny(name, identityWords) && !belowPolicy {
			return nil
		}
		return value
	}
	if value == nil || hasAny(name, credentialWords) {
		return nil
	}
	if table, ok := value.(Values); ok {
		if kept := f.table(table, path+name+".", policy); len(kept) > 0 || policy && len(table) == 0 {
			return kept
		}
		return nil
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	// What is left of a list still counts: with no list at all, a tool may allow everything.
	plain := slices.DeleteFunc(slices.Clone(list), func(item any) bool { return !f.isPlain(item) })
	whole := len(plain) == len(list)
	if policy != whole && (policy || !hasAny(name, hostWords) && value != "") {
		f.lost = append(f.lost, Loss{Name: path + name, Unknown: whole})
	}
	switch {
	case policy && isList:
		return plain
	case policy && whole:
		return value
	}
	return nil
}

func isSwitch(value any) bool {
	_, isBool := value.(bool)
	return isBool || value == "true" || value == "false"
}

func (f *filter) isPlain(value any) bool {
	switch value.(type) {
	case string, bool, int, int64, float64:
	default:
		return false
	}
	text := fmt.Sprint(value)
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ' ' || r == ',' }) {
		if !plainWord.MatchString(word) {
			return false
		}
	}
	return len(text) <= maxValueLength && !f.holdsSecret(text)
}

func (f *filter) holdsSecret(text string) bool {
	return slices.ContainsFunc(f.secrets, func(secret string) bool { return strings.Contains(text, secret) })
}
