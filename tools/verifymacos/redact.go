package main

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	osuser "os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// otherPath takes a path to the next mark that ends one in a message, since it may have spaces.
	otherPath = regexp.MustCompile(`(^|[^\w>.])(?:<home>|(?:/private|/System/Volumes/Data)?/(?:Users|home|Volumes|var/folders|mnt|media))/[^\n:"'` + "`]*")
	// otherHost finds a host in a URL, after the words of Go's network errors, before a port, or as an address.
	otherHost = regexp.MustCompile(`(://)[^/\s"']+|\b(lookup |valid for |connect to )[\w.*-]+(?:, (?:not )?[\w.*-]+)*|\b[\w-]+(?:\.[\w-]+)+:(?:443|80|53)\b|\b\d{1,3}(?:\.\d{1,3}){3}\b|\[[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*(?:%\w+)?\]`)
	mockHost  = regexp.MustCompile(`^(?:://|lookup |connect to )?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|\w+\.example\.test)(?::\d+)?$`)
)

// privateNames maps what a report must not show to what it shows instead.
func (u *user) privateNames() map[string]string {
	names := map[string]string{}
	checkout, _ := os.Getwd()
	for _, folder := range [][2]string{
		{os.TempDir(), "<tmp>"}, {os.Getenv("HOME"), "<home>"}, {checkout, "<checkout>"}, {u.bin, "<bin>"}, {u.cache, "<cache>"}, {u.root, "<scratch>"},
	} {
		resolved, _ := filepath.EvalSymlinks(folder[0])
		names[filepath.Clean(folder[0])], names[resolved] = folder[1], folder[1]
	}
	if account, err := osuser.Current(); err == nil {
		names[account.Username], names[account.Name] = "<user>", "<user>"
	}
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	names[host], names[short] = "<host>", "<host>"
	for _, pair := range realVariables(downloadVariables) {
		name, value, _ := strings.Cut(pair, "=")
		if address, err := url.Parse(value); err == nil && !mockHost.MatchString(address.Hostname()) {
			names[address.Hostname()] = "<host>"
		}
		names[value] = "<" + name + ">"
	}
	for _, name := range []string{"SIGN_IDENTITY", "NOTARY_PROFILE"} {
		names[os.Getenv(name)] = "<" + name + ">"
	}
	return names
}

// newRedactor returns a function that replaces each of names, and then whatever
// else looks like somebody's folder, or like a host that is not a mock.
func newRedactor(names map[string]string) func(string) string {
	var patterns []string
	byLowerCase := map[string]string{}
	for _, name := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(name) < 2 {
			continue
		}
		// Only as a whole word, so that a user named "al" spoils no other.
		pattern := regexp.QuoteMeta(name)
		if regexp.MustCompile(`^\w`).MatchString(name) {
			pattern = `\b` + pattern
		}
		if regexp.MustCompile(`\w$`).MatchString(name) {
			pattern += `\b`
		}
		patterns, byLowerCase[strings.ToLower(name)] = append(patterns, pattern), names[name]
	}
	known := regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
	return func(text string) string {
		text = known.ReplaceAllStringFunc(text, func(name string) string { return byLowerCase[strings.ToLower(name)] })
		text = otherPath.ReplaceAllString(text, "$1<path>")
		return otherHost.ReplaceAllStringFunc(text, func(found string) string {
			if mockHost.MatchString(found) {
				return found
			}
			parts := otherHost.FindStringSubmatch(found)
			return parts[1] + parts[2] + "<host>"
		})
	}
}
