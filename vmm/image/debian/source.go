package debian

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// publicMirrors are run by three separate bodies, and also carry the security updates.
var publicMirrors = []string{
	"https://mirror.leaseweb.com/debian",
	"https://mirrors.ocf.berkeley.edu/debian",
	"https://mirror.csclub.uwaterloo.ca/debian",
}

// A Source has the addresses of an archive's mirrors, best first.
type Source struct {
	Release, Security []string
}

// FindSource returns mirror alone if it is set, else those that apt uses on a
// Debian host and then the public ones. host is the host's root folder.
func FindSource(mirror string, host fs.FS) (s Source) {
	mirrors := []string{strings.TrimRight(mirror, "/")}
	if mirror == "" {
		s, mirrors = aptSource(host), publicMirrors
	}
	for _, release := range mirrors {
		security := release + "-security"
		if strings.Count(release, "/") < 3 {
			security = release // A mirror at the top of its host has no sibling folder.
		}
		s.Release, s.Security = appendNew(s.Release, release), appendNew(s.Security, security)
	}
	return s
}

func appendNew(list []string, address string) []string {
	if address == "" || slices.Contains(list, address) {
		return list
	}
	return append(list, address)
}

var (
	debianHost  = regexp.MustCompile(`(?m)^ID=["']?debian["']?\s*$`)
	debianSuite = regexp.MustCompile(`^(buster|bullseye|bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable)(-security|/updates)?$`)
	oneLine     = regexp.MustCompile(`^\s*deb\s+(?:\[([^\]]*)\]\s*)?(\S+)\s+(\S+)\s+(.*)`)
)

// An aptEntry is one address and suite in apt's configuration.
type aptEntry struct {
	uri, suite, components, options string
}

func aptSource(host fs.FS) Source {
	var s Source
	if release, _ := fs.ReadFile(host, "etc/os-release"); !debianHost.Match(release) {
		return s
	}
	others, _ := fs.Glob(host, "etc/apt/sources.list.d/*")
	for _, name := range append([]string{"etc/apt/sources.list"}, others...) {
		for _, e := range readAptFile(host, name) {
			if !e.isDebians(name) {
				continue
			}
			field := &s.Release
			if strings.HasSuffix(e.suite, "-security") || strings.HasSuffix(e.suite, "/updates") {
				field = &s.Security
			}
			*field = appendNew(*field, webAddress(host, e.uri))
		}
	}
	return s
}

// isDebians reports whether the entry is for Debian's archive rather than a vendor's, which
// may use the same suite names. It goes by the signing key, or else by the name of the file.
func (e aptEntry) isDebians(file string) bool {
	if !debianSuite.MatchString(e.suite) || !slices.Contains(strings.Fields(e.components), "main") {
		return false
	}
	if strings.Contains(e.options, "signed-by=") {
		return strings.Contains(e.options, "debian-archive-")
	}
	base := path.Base(file)
	return base == "sources.list" || strings.HasPrefix(base, "debian")
}

// readAptFile returns the entries of one of apt's source files, or none if it cannot be read.
func readAptFile(host fs.FS, name string) []aptEntry {
	var entries []aptEntry
	data, _ := fs.ReadFile(host, name)
	switch path.Ext(name) {
	case ".list":
		for line := range strings.Lines(string(data)) {
			line, _, _ = strings.Cut(line, "#")
			if m := oneLine.FindStringSubmatch(line); m != nil {
				entries = append(entries, aptEntry{uri: m[2], suite: m[3], components: m[4], options: m[1]})
			}
		}
	case ".sources":
		fields := []string{"Types", "URIs", "Suites", "Components", "Enabled", "Signed-By"}
		_ = scanStanzas(bytes.NewReader(data), fields, func(stanza map[string]string) error {
			entries = append(entries, stanzaEntries(stanza)...)
			return nil
		})
	}
	return entries
}

func stanzaEntries(stanza map[string]string) []aptEntry {
	disabled := slices.Contains([]string{"no", "false", "off", "0"}, strings.ToLower(stanza["Enabled"]))
	if disabled || !slices.Contains(strings.Fields(stanza["Types"]), "deb") {
		return nil
	}
	var options string
	if key, ok := stanza["Signed-By"]; ok {
		options = "signed-by=" + key
	}
	var entries []aptEntry
	for uri := range strings.FieldsSeq(stanza["URIs"]) {
		for suite := range strings.FieldsSeq(stanza["Suites"]) {
			entries = append(entries, aptEntry{uri, suite, stanza["Components"], options})
		}
	}
	return entries
}

// webAddress returns "" for what only apt can reach, such as a CD-ROM.
func webAddress(host fs.FS, uri string) string {
	candidates := uri
	// Debian's cloud images name a file that lists the mirrors.
	if list, ok := strings.CutPrefix(uri, "mirror+file:"); ok {
		data, _ := fs.ReadFile(host, strings.TrimLeft(list, "/"))
		candidates = string(data)
	}
	for line := range strings.Lines(candidates) {
		if strings.HasPrefix(line, "http://") || strings.HasPrefix(line, "https://") {
			return strings.TrimRight(strings.Fields(line)[0], "/")
		}
	}
	return ""
}
