package toolchain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/ecosystem/userconfig"
	"github.com/fend-dev/fend/internal/environ"
)

// userSettings are the user's own settings for the package managers, as the sandbox gets them.
type userSettings struct{ userconfig.Managers }

// readUserSettings gives notices only for the programs that the command runs. If one of
// their files cannot be read, that is an error, as it may hold a restriction.
func (n *Needs) readUserSettings(env environ.Env, root string, typed [][]string) error {
	n.user.Managers = userconfig.LoadManagers(env, root)
	used := map[string]bool{}
	for _, words := range typed {
		p := programs.Of(programs.WithoutVersion(words[0]))
		if p.Name == programs.Python && slices.Contains(words, programs.Pip) {
			p = programs.Of(programs.Pip)
		}
		if p.JavaScriptManager || p.Name == programs.Pip || p.Name == programs.Uv {
			used[p.Name], used[""] = true, true // "" holds the notices about variables
		}
	}
	for _, program := range slices.Sorted(maps.Keys(used)) {
		if err := n.user.Errors[program]; err != nil {
			return err
		}
		n.Notices = append(n.Notices, n.user.Notices[program]...)
	}
	return nil
}

// addTo completes the files of [guest.FilesDir], which have fend's own pip.conf.
func (u userSettings) addTo(files map[string][]byte) {
	maps.Copy(files, u.Files)
	if len(files[settings.UvFile]) == 0 {
		delete(files, settings.UvFile)
	}
	files[settings.PipFile] = u.pipConf(string(files[settings.PipFile]))
}

// pipConf adds the user's settings to fend's own, which are all under [global].
// pip refuses a file that has a key twice, so the user's replace those.
func (u userSettings) pipConf(own string) (text []byte) {
	for line := range strings.Lines(own) {
		// no-index stands in for an index that could not be read, and has to stay.
		if name, _, _ := strings.Cut(line, " = "); u.Pip["global"][name] == "" || name == "no-index" {
			text = append(text, line...)
		}
	}
	add := func(section string) {
		for _, name := range slices.Sorted(maps.Keys(u.Pip[section])) {
			if name != "no-index" || !strings.Contains(own, "\nno-index = ") {
				text = fmt.Appendf(text, "%s = %s\n", name, u.Pip[section][name])
			}
		}
	}
	add("global")
	for _, section := range slices.Sorted(maps.Keys(u.Pip)) {
		if section != "global" {
			text = fmt.Appendf(text, "[%s]\n", section)
			add(section)
		}
	}
	return text
}

// UserEnv returns the variables, as NAME=VALUE, that carry the user's settings of the package managers.
func (n Needs) UserEnv() []string {
	if len(n.user.Files[settings.UvFile]) == 0 {
		return n.user.Env
	}
	return append(slices.Clip(n.user.Env), "XDG_CONFIG_DIRS="+guest.FilesDir+":/etc/xdg")
}
