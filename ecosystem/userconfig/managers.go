package userconfig

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

// Managers holds the user's settings for the package managers, other than the npmrc, as the
// sandbox gets them. It holds no credential and no path of the host.
type Managers struct {
	// Files has the content of each of [settings.Files], by its name.
	Files map[string][]byte
	// Pip has the settings of pip.conf, by section.
	Pip map[string]map[string]string
	// Env has the variables, as NAME=VALUE.
	Env []string
	// Notices and Errors are keyed by program name. The notices for variables are under "".
	Notices map[string][]facts.Fact
	Errors  map[string]error
}

// LoadManagers reads the user's files and variables. It ignores files that the project at root can change.
func LoadManagers(env environ.Env, root string) Managers {
	m := Managers{Files: map[string][]byte{}, Notices: map[string][]facts.Fact{}, Errors: map[string]error{}}
	var lost []settings.Loss
	m.Env, lost = settings.Variables(env)
	m.reportDropped("", "the environment", lost)

	all := map[string]settings.Values{}
	for _, file := range settings.Files {
		all[file.Name] = settings.Values{}
		for _, path := range file.OnHost(env) {
			text := m.read(file.Program, path, root)
			if text == "" {
				continue
			}
			values, err := parseSettings(file.Format, text)
			if err != nil {
				m.Errors[file.Program] = hint.Wrap(fmt.Errorf("%s: %w", safetext.Path(path), err), "mend the file, as it may restrict what %s does", file.Program)
			}
			kept, lost := settings.Filter(values, nil)
			settings.Merge(all[file.Name], kept)
			m.reportDropped(file.Program, path, lost)
		}
	}
	// The host may have a later pnpm than the sandbox. pnpm 10 reads neither config.yaml nor
	// pnpm_config_ variables, so copy their settings to its rc file.
	for _, newer := range []settings.Values{all[settings.PnpmYAML], settings.PnpmVariables(m.Env)} {
		for name, value := range newer {
			all[settings.PnpmRC][settings.Kebab(name)] = value
		}
	}
	for _, file := range settings.Files {
		var err error
		if m.Files[file.Name], err = file.Format.Write(all[file.Name]); err != nil {
			m.Errors[file.Program] = fmt.Errorf("write your settings of %s for the sandbox: %w", file.Program, err)
		}
	}
	m.loadPip(env, root)
	return m
}

// read returns a file's text, or "" if the file is missing or ignored. It records an error under program.
func (m *Managers) read(program, path, root string) string {
	data, err := textfile.LoadSettings(path)
	if len(data) == 0 && err == nil || inProject(root, path) {
		return ""
	}
	var text string
	if err == nil {
		text, err = textfile.DecodeLoosely(data)
		if err != nil {
			err = fmt.Errorf("%s: %w", safetext.Path(path), err)
		}
	}
	if err != nil {
		m.Errors[program] = err
	}
	return text
}

func parseSettings(format settings.Format, text string) (settings.Values, error) {
	if format != settings.Npmrc {
		return format.Parse(text)
	}
	values := settings.Values{}
	for key, value := range parseNpmrc("", text) {
		maps.Copy(values, npmSetting(key, value.text))
	}
	return values, nil
}

var pipSection = regexp.MustCompile(`^[A-Za-z]+$`)

func (m *Managers) loadPip(env environ.Env, root string) {
	m.Pip = map[string]map[string]string{}
	for _, path := range pipFiles(env) {
		values := parsePipConf(path, m.read("pip", path, root))
		for _, key := range slices.Sorted(maps.Keys(values)) {
			section, name, _ := strings.Cut(key, ".")
			text := strings.TrimSpace(values[key].text)
			kept, lost := settings.Filter(settings.Values{name: settings.Switch(text)}, nil)
			m.reportDropped("pip", path, lost)
			if len(kept) == 0 || !pipSection.MatchString(section) {
				continue
			}
			if m.Pip[section] == nil {
				m.Pip[section] = map[string]string{}
			}
			m.Pip[section][name] = text
		}
	}
}

func (m *Managers) reportDropped(program, location string, lost []settings.Loss) {
	for _, loss := range lost {
		m.Notices[program] = append(m.Notices[program], droppedNotice(safetext.Path(location), loss, ""))
	}
}

// droppedNotice reports a setting that the sandbox does not get. It leaves out the value, which may be a secret.
func droppedNotice(location string, loss settings.Loss, value string) facts.Fact {
	return facts.SettingNotPassed{Place: location, Name: loss.Name, Oddity: textfile.Oddity(value), Unknown: loss.Unknown}
}
