package userconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/netpolicy"
)

// Npm is the user's own npm configuration, without its credentials.
type Npm struct {
	Registry Registry
	// Sources lists each registry, and Rules each distinct host and port among them.
	Sources []RegistrySource
	Rules   []netpolicy.Rule
	// Npmrc is the npmrc for the sandbox: the registries, and the settings that are harmless there.
	Npmrc   []byte
	Notices Notices
}

// LoadNpm reads npm's files and variables. root is the project, or empty.
func LoadNpm(env environ.Env, root string) (*Npm, error) {
	npm, err := readNpmConfig(env, root)
	if err != nil {
		return nil, err
	}
	n := &Npm{}
	for _, path := range npm.skipped {
		n.Notices.add(facts.NpmrcNotYours{Path: path})
	}
	n.Notices = append(n.Notices, npm.notices...)
	n.Notices.addMisspelt(npm.values)
	credentials := npm.credentials()
	for _, name := range npm.names() {
		value := npm.values[name]
		text := expand(value.text, env)
		switch {
		case isRegistryKey(name):
			if err := n.addRegistry(name, text, value.location(), credentials); err != nil {
				return nil, err
			}
		case name == "cafile":
			if n.Registry.CAFile = npm.path(value.text); n.Registry.CAFile == "" && text != "" && text != "null" {
				n.Notices.add(facts.RelativeCAFile{Place: value.location()})
			}
		case name == "proxy" || name == "https-proxy":
			if env["HTTPS_PROXY"]+env["https_proxy"] == "" && strings.Contains(text, "://") {
				n.Notices.add(facts.NpmProxyIgnored{Place: value.location(), Key: name})
			}
		default:
			n.addGuestSetting(name, text, value, credentials)
		}
	}
	return n, nil
}

// addGuestSetting adds a setting to the sandbox's npmrc, if [settings.Filter] keeps it.
func (n *Npm) addGuestSetting(key, text string, value rawValue, credentials []string) {
	kept, lost := settings.Filter(npmSetting(key, text), credentials)
	if key == "ignore-scripts" && len(lost) > 0 {
		kept, lost = settings.Values{key: true}, nil // npm treats an unknown value as true
	}
	// Report only settings from files. LoadManagers reports those from variables.
	if len(lost) > 0 && value.line > 0 {
		n.Notices = append(n.Notices, droppedNotice(value.location(), lost[0], strings.ReplaceAll(text, listSeparator, " ")))
	}
	lines, _ := settings.Npmrc.Write(kept) // This format has no errors.
	n.Npmrc = append(n.Npmrc, lines...)
}

// npmSetting returns the setting for a key of an npmrc. npm ignores a key that is not in kebab-case.
func npmSetting(key, text string) settings.Values {
	name, isList := strings.CutSuffix(key, listSuffix)
	if name != settings.Kebab(name) {
		return nil
	}
	if !isList {
		return settings.Values{name: text}
	}
	var items []any
	for item := range strings.SplitSeq(text, listSeparator) {
		items = append(items, item)
	}
	return settings.Values{name: items}
}

// addMisspelt reports keys that look like a registry or a known setting, but that npm ignores.
func (n *Notices) addMisspelt(values map[string]rawValue) {
	const maxNotices = 5
	count := 0
	for _, name := range slices.Sorted(maps.Keys(values)) {
		intended := intendedKey(name)
		if intended == "" || intended == name || isRegistryKey(name) {
			continue
		}
		if count++; count > maxNotices {
			return
		}
		n.add(facts.NpmKeyMisspelt{Place: values[name].location(), Meant: intended, Oddity: textfile.Oddity(name)})
	}
}

// separatorRemover removes the - and _ between the words of a key.
var separatorRemover = strings.NewReplacer("-", "", "_", "")

// intendedKey returns the setting that name looks like, or "". Only the first word counts,
// since name is the whole line if that has no "=".
func intendedKey(name string) string {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(textfile.Plain(name), "\ufffd", " ")))
	if len(words) == 0 {
		return ""
	}
	word := strings.Trim(words[0], `"':`)
	if isRegistryKey(word) {
		return word
	}
	return knownKeys[separatorRemover.Replace(word)]
}

// knownKeys maps a key without its separators, such as "ignorescripts", to the correct key.
var knownKeys = func() map[string]string {
	known := map[string]string{"cafile": "cafile"}
	for _, key := range settings.Known() {
		known[separatorRemover.Replace(key)] = key
	}
	return known
}()
