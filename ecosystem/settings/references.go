package settings

import (
	"regexp"
	"slices"
	"sync"
)

// ReferringFiles are the files of a project in which a ${NAME} that is not set stops a package manager,
// or makes it drop the whole file.
var ReferringFiles = []string{".npmrc", ".yarnrc.yml"}

// References are the variables that one of [ReferringFiles] uses with no default.
type References struct {
	// Logins are used in credentials, and Others anywhere else.
	Logins, Others []string
	// AlwaysAuth says that yarn 2 or later makes no request without a token.
	AlwaysAuth bool
	// CAFiles are the variables that override the file's own CA roots, which replace all others.
	CAFiles []string
}

// AlwaysAuthVariable holds the token that [References.AlwaysAuth] demands.
const AlwaysAuthVariable = "YARN_NPM_AUTH_TOKEN"

type referencePatterns struct{ comment, login, variable, alwaysAuth, caFile *regexp.Regexp }

var patterns = sync.OnceValue(func() referencePatterns {
	const (
		inNpmrc = `^[^=\r\n]*(?:_auth|_authToken|_password|username|email)["']?[ \t]*=[^\r\n]*`
		inYAML  = `npmAuth(?:Token|Ident)["']?[ \t]*:\s*(?:[>|]-?\s+)?(?:"[^"]*"|'[^']*'|\S+)`
		inURL   = `://[^/\s]*@`
	)
	return referencePatterns{
		comment:    regexp.MustCompile(`(?m)(?:^|[ \t])[#;][^\r\n]*`),
		login:      regexp.MustCompile(`(?im)` + inNpmrc + `|` + inYAML + `|` + inURL),
		variable:   regexp.MustCompile(`\$\{(\w+)\}`),
		alwaysAuth: regexp.MustCompile(`npmAlwaysAuth["']?[ \t]*:[ \t]*["']?true`),
		caFile:     regexp.MustCompile(`(?m)^[ \t]*(cafile|ca|httpsCaFilePath|caFilePath)(?:\[\])?[ \t]*[=:]`),
	}
})

// maxReferences bounds what a project can add to a command's environment.
const maxReferences = 100

// FindReferences reads the text of one of [ReferringFiles].
func FindReferences(text string) (found References) {
	p := patterns()
	add := func(names *[]string, text string) {
		for _, m := range p.variable.FindAllStringSubmatch(text, -1) {
			if len(*names) < maxReferences && !slices.Contains(*names, m[1]) {
				*names = append(*names, m[1])
			}
		}
	}
	rest := p.login.ReplaceAllStringFunc(p.comment.ReplaceAllString(text, ""), func(login string) string {
		add(&found.Logins, login)
		return ""
	})
	add(&found.Others, rest)
	found.AlwaysAuth = p.alwaysAuth.MatchString(rest)
	for _, m := range p.caFile.FindAllStringSubmatch(rest, maxReferences) {
		found.CAFiles = append(found.CAFiles, caVariables[m[1]]...)
	}
	return found
}

// caVariables has one for each of yarn's names, since it stops at a setting that its version does not know.
var caVariables = map[string][]string{
	"cafile": {"npm_config_cafile", "pnpm_config_cafile"}, "ca": {"npm_config_cafile", "pnpm_config_cafile"},
	"httpsCaFilePath": {"YARN_HTTPS_CA_FILE_PATH"}, "caFilePath": {"YARN_CA_FILE_PATH"},
}
