package protect

import (
	"regexp"
	"strings"
	"sync"

	"github.com/fend-dev/fend/internal/gitconfig"
)

func gitEntries(text string) (all []entry) {
	var section sectionID
	for line := range gitconfig.Lines(text) {
		whole := line.Header + line.Setting + line.Comment + line.End
		kept := whole
		if hasGitSecret(line.Setting) {
			kept = line.Header
		} else if hasGitSecret(line.Comment) {
			kept = line.Header + line.Setting
		}
		if kept != whole {
			if kept = strings.TrimRight(kept, " \t"); kept != "" {
				kept += line.End
			}
		}
		e := gitConfiguration.entry(whole, kept)
		if line.Header != "" {
			name, _ := gitConfiguration.cutLogins(line.Section)
			section = sectionID(0).child(name)
			e.opens = section
		}
		e.section, e.key = section, line.Key()
		all = append(all, e)
	}
	return all
}

// gitSecret finds a setting that holds a credential. CI puts its token in http.extraheader.
var gitSecret = sync.OnceValue(func() *regexp.Regexp {
	const (
		named = `[a-z0-9-]*(?:extraheader|helper|pass|token|secret|oauth|api-?key)[a-z0-9-]*[ \t]*=`
		proxy = `proxy[ \t]*=[^/\r\n]*@`
	)
	return regexp.MustCompile(`(?im)(?:^|[\]#;])[ \t]*((?:` + named + `|` + proxy + `)(?:\\\r?\n|[^\r\n])*)`)
})

// plainHelper matches a credential helper that is a bare name, or that takes its password from a variable.
var plainHelper = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:helper)[ \t]*=(?:[ \ta-z-]*$|.*password=[\\"]*\$\{?[A-Z_])`)
})

func hasGitSecret(text string) bool {
	for _, found := range gitSecret().FindAllStringSubmatch(text, -1) {
		if !plainHelper().MatchString(found[1]) {
			return true
		}
	}
	return false
}
