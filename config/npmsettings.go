package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/textfile"
)

// Npmrc returns the npmrc for the sandbox: the user's registries, and those of
// their settings that are harmless there.
func (c *Config) Npmrc() []byte { return c.npmrc }

func (c *Config) loadUserNpm(s Sources) error {
	npm, err := readNpmConfig(s.Env, s.Root)
	if err != nil {
		return err
	}
	for _, path := range npm.skipped {
		c.notice("%s does not count as your own npm configuration here, as the project can change it", shown(path))
	}
	c.Notices = append(c.Notices, npm.notices...)
	c.noticeMisspelt(npm.values)
	credentials := npm.credentials()
	for _, name := range npm.names() {
		value := npm.values[name]
		text := expand(value.text, s.Env)
		switch {
		case isRegistryKey(name):
			if err := c.addUserRegistry(name, text, value.place(), credentials); err != nil {
				return err
			}
		case name == "cafile":
			if c.Registry.CAFile = npm.path(value.text); c.Registry.CAFile == "" && text != "" && text != "null" {
				c.notice("%s: cafile has no effect, as it is not an absolute path", value.place())
			}
		case name == "proxy" || name == "https-proxy":
			if s.Env["HTTPS_PROXY"]+s.Env["https_proxy"] == "" && strings.Contains(text, "://") {
				c.notice("%s: %s has no effect: fend takes its proxy from HTTPS_PROXY, or from the system", value.place(), name)
			}
		default:
			c.addGuestSetting(name, text, value, credentials)
		}
	}
	return nil
}

// addGuestSetting passes a setting on, if [settings.Filter] lets it cross.
func (c *Config) addGuestSetting(key, text string, value npmValue, credentials []string) {
	kept, lost := settings.Filter(npmSetting(key, text), credentials)
	if key == "ignore-scripts" && len(lost) > 0 {
		kept, lost = settings.Values{key: true}, nil // as npm takes any value that it does not know
	}
	// A variable also crosses as such, and is reported there.
	if len(lost) > 0 && value.line > 0 {
		c.Notices = append(c.Notices, lossNotice(value.place(), lost[0], strings.ReplaceAll(text, listSeparator, " ")))
	}
	lines, _ := settings.Npmrc.Write(kept) // This format has no errors.
	c.npmrc = append(c.npmrc, lines...)
}

// npmSetting returns the setting that a key of an npmrc stands for. A key in another style is none to npm.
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

// noticeMisspelt tells of the keys that look like a registry or a known setting, and are none to npm.
func (c *Config) noticeMisspelt(values map[string]npmValue) {
	const most = 5
	told := 0
	for _, name := range slices.Sorted(maps.Keys(values)) {
		meant := meantKey(name)
		if meant == "" || meant == name || isRegistryKey(name) {
			continue
		}
		if told++; told > most {
			return
		}
		why := "npm's keys are in lower case, with - between words and = after them"
		if odd := textfile.Oddity(name); odd != "" {
			why = "it holds " + odd
		}
		c.notice("%s: the key has no effect, as %s: write %s=", values[name].place(), why, meant)
	}
}

// wordJoiners are what people put between the words of a key.
var wordJoiners = strings.NewReplacer("-", "", "_", "")

// meantKey returns the setting that name looks like, or "". In a line with no =, name holds the value too.
func meantKey(name string) string {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(textfile.Plain(name), "\ufffd", " ")))
	if len(words) == 0 {
		return ""
	}
	word := strings.Trim(words[0], `"':`)
	if isRegistryKey(word) {
		return word
	}
	return knownKeys[wordJoiners.Replace(word)]
}

var knownKeys = func() map[string]string {
	known := map[string]string{"cafile": "cafile"}
	for _, key := range settings.Known() {
		known[wordJoiners.Replace(key)] = key
	}
	return known
}()
