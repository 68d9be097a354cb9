package install

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	mask = "***"
	// maxShown is the length of a description, in characters.
	maxShown = 500
	// maxScanned bounds the work on one argument, of which far less is shown.
	maxScanned = 8 << 10
	// minEmbedded is the length from which a secret is masked inside a longer word.
	// Masking each "1" would hide the command, and so give the value away.
	minEmbedded = 4

	secretName = envvars.TokenName
	anyValue   = `(?:"[^"]*"?|'[^']*'?|[^\s"']+)+`
	userFlag   = `-u|-U|--user|--proxy-user`
)

type maskPatterns struct {
	// secretFlag is a flag whose value is the next argument, and userFlag one for user:password.
	secretFlag, userFlag *regexp.Regexp
	// whole matches an argument that is one NAME=VALUE, whatever spaces it holds, and inside
	// matches parts of one. Both keep their first group, and mask the rest of the match.
	whole  *regexp.Regexp
	inside []*regexp.Regexp
}

var patterns = sync.OnceValue(func() maskPatterns {
	p := maskPatterns{
		secretFlag: regexp.MustCompile(`(?i)^(?:--?(?:` + secretName + `)|(?:\S*:)?_(?:authToken|auth|password))$`),
		userFlag:   regexp.MustCompile(`^(?:` + userFlag + `)$`),
		whole:      regexp.MustCompile(`(?is)^((?:` + secretName + `)=).+`),
	}
	for _, pattern := range []string{
		`(://)[^\s/]+(@)`,
		`(://[^\s/:@]*:)\d*[^\s@\d/][^\s@]*(@)`,
		`(://[^\s?#]*\?|://[^\s#]*#[^\s=]*=)[^\s"']+`,
		`((?:^|\s)[\w-]+(?:\.[\w-]+)*(?::\d+)?/[^\s?]*\?)[^\s"'=]+=[^\s"']*`,
		`(?i)((?:authorization|cookie):\s*)[^'\n]+`,
		`(?i)((?:^|[^\w.-])(?:` + secretName + `)(?:["']?\s*=\s*|["']:\s*|:\s+))` + anyValue,
		`(?i)((?:^|[\s"']|-H)x-(?:` + secretName + `):)[^\s"']+`,
		`(?i)((?:^|\s)(?:--?(?:` + secretName + `)|\S*:_(?:authToken|auth|password))\s+)` + anyValue,
		`((?:^|\s)(?:` + userFlag + `)[\s=]*["']?)[^\s:"']*:[^\s"']*`,
		`(?i)(\bbearer\s+)[\w.~+/=-]{8,}`,
		`(\b)` + envvars.TokenShape,
		`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*`,
	} {
		p.inside = append(p.inside, regexp.MustCompile(pattern))
	}
	return p
})

// Describe returns argv as the log shows it: one bounded line, quoted as for a
// shell, and safe to print. It masks the given secrets, the queries and passwords
// of URLs, and whatever is named or shaped like a token.
func Describe(argv, secrets []string) string {
	p := patterns()
	var line strings.Builder
	for i, arg := range argv {
		if line.Len() > 4*maxShown {
			break
		}
		if i > 0 {
			line.WriteByte(' ')
		}
		if i > 0 && p.takesSecret(argv[i-1], arg) {
			arg = mask
		}
		line.WriteString(Quote(p.mask(maskValues(arg, secrets))))
	}
	return safetext.Line(line.String(), maxShown)
}

// Mask hides in any text what [Describe] hides in an argument.
func Mask(text string, secrets []string) string { return patterns().mask(maskValues(text, secrets)) }

func (p maskPatterns) takesSecret(flag, arg string) bool {
	if len(flag) > maxScanned || strings.HasPrefix(flag, "--no-") || strings.HasPrefix(arg, "--") {
		return false
	}
	return p.secretFlag.MatchString(flag) || (p.userFlag.MatchString(flag) && strings.Contains(arg, ":"))
}

func (p maskPatterns) mask(arg string) string {
	if len(arg) > maxScanned {
		// Half a word might be a secret that no longer looks like one.
		arg = arg[:strings.LastIndexAny(arg[:maxScanned], " \t\n")+1] + "…"
	}
	arg = p.whole.ReplaceAllString(arg, "${1}"+mask)
	for _, pattern := range p.inside {
		arg = pattern.ReplaceAllString(arg, "${1}"+mask+"${2}")
	}
	return arg
}

// maskValues marks every occurrence before it masks any, because secrets may overlap.
func maskValues(arg string, secrets []string) string {
	hidden := make([]bool, min(len(arg), 2*maxScanned))
	for _, secret := range secrets {
		for at := 0; secret != ""; at++ {
			next := strings.Index(arg[at:], secret)
			if at += next; next < 0 || at >= len(hidden) {
				break
			}
			if end := at + len(secret); len(secret) >= minEmbedded || (!isWordByte(arg, at-1) && !isWordByte(arg, end)) {
				for i := at; i < min(end, len(hidden)); i++ {
					hidden[i] = true
				}
			}
		}
	}
	if !slices.Contains(hidden, true) {
		return arg
	}
	var out []byte
	for i, hide := range hidden {
		if !hide {
			out = append(out, arg[i])
		} else if i == 0 || !hidden[i-1] {
			out = append(out, mask...)
		}
	}
	if len(hidden) < len(arg) {
		return string(out[:strings.LastIndexAny(string(out), " \t\n*")+1]) + "…"
	}
	return string(out)
}

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func isWordByte(text string, i int) bool {
	return i >= 0 && i < len(text) && strings.IndexByte(alphanumerics, text[i]) >= 0
}

// Quote returns arg as one word of a shell.
func Quote(arg string) string {
	if arg != "" && strings.Trim(strings.ReplaceAll(arg, mask, ""), alphanumerics+"@%+=:,./_-^") == "" {
		return arg
	}
	return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
}
