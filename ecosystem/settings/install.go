package settings

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/envvars"
)

// ImageLinks maps paths in the guest image to the files that fend supplies. Yarn reads a .yarnrc.yml
// in each folder above the project. After a change here, raise the image's revision.
var ImageLinks = map[string]string{"etc/pip.conf": guest.FilesDir + "/" + PipFile, ".yarnrc.yml": guest.FilesDir + "/" + YarnBerryFile}

// HomeLinks maps the paths at which package managers look for settings in the
// sandbox's home to the files that fend supplies.
func HomeLinks() map[string]string {
	links := map[string]string{guest.Home + "/.config/.npmrc": guest.FilesDir + "/" + guest.NpmrcFile} // for bun
	for _, f := range Files {
		if f.inHome != "" {
			links[path.Join(guest.Home, f.inHome)] = path.Join(guest.FilesDir, f.Name)
		}
	}
	return links
}

var (
	// installNames, and the names that start with installPrefixes, say how to install and to build.
	installNames = strings.Fields(`PATH NODE_OPTIONS CI TERM LANG TZ COLUMNS LINES FORCE_COLOR XDG_CONFIG_HOME
		VIRTUAL_ENV PYTHON PYTHONPATH CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS JOBS PKG_CONFIG_PATH`)
	installPrefixes = strings.Fields(`LC_ BUN_INSTALL COREPACK_ POETRY_ PIPENV_ PIPX_ CMAKE_ GYP_
		PLAYWRIGHT_ PUPPETEER_ CYPRESS_ ELECTRON_ PRISMA_ SHARP_`)
	urlWithUser = regexp.MustCompile(`://[^/\s]*@`)
)

// ForInstall returns the variables that an install inherits from the script that starts it:
// only settings and switches. Any other variable may be a secret that the script has loaded.
func ForInstall(env map[string]string) map[string]string {
	kept := map[string]string{}
	for name, value := range env {
		setting, _ := settingOf(name)
		_, isSwitch := Switch(value).(bool)
		isSetting := setting != "" || slices.Contains(installNames, name) ||
			slices.ContainsFunc(installPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		// npm_config_//host/:key is a registry's login, and so is a URL's user. A path often has a random part.
		isLogin := strings.Contains(name, "//") || urlWithUser.MatchString(value) || hasAny(name, credentialWords) ||
			envvars.LooksLikeToken(name, "") || !strings.HasPrefix(value, "/") && envvars.LooksLikeToken("", value)
		// fend's own files hold no login, whatever the setting that names one is called.
		if isSwitch || envvars.IsSwitch(name, value) || isSetting && (!isLogin || path.Dir(value) == guest.FilesDir) {
			kept[name] = value
		}
	}
	return kept
}
