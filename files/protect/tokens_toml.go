package protect

import (
	"regexp"
	"sync"
)

// tomlToken matches a credential's key, and its value if that is a string which ends on the same line.
var tomlToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\b(?:token|password)["']?[ \t]*=[ \t]*)("""[^"\r\n]*"""|'''[^'\r\n]*'''|"""|'''|"(?:[^"\\\r\n]|\\.)*"|'[^'\r\n]*'|[^\r\n]*)`)
})

// urlToken matches a credential that follows a registry's URL, as in .npmrc.
var urlToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(:_(?:authToken|auth|password)=)[^"'\s]*`)
})

var tomlReference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^["']\$(\w+|\{\w+\})["']$`) })

// withoutTOMLTokens empties the credentials of a line. Their keys stay, so that a table in braces still parses.
func withoutTOMLTokens(line string) string {
	line = urlToken().ReplaceAllString(line, "$1")
	return tomlToken().ReplaceAllStringFunc(line, func(setting string) string {
		parts := tomlToken().FindStringSubmatch(setting)
		if tomlReference().MatchString(parts[2]) {
			return setting
		}
		return parts[1] + `""`
	})
}

// hasMultilineToken reports whether a credential goes on below its key, where withoutTOMLTokens would miss it.
func hasMultilineToken(text string) bool {
	for _, parts := range tomlToken().FindAllStringSubmatch(text, maxSettingsLines) {
		if parts[2] == `"""` || parts[2] == "'''" {
			return true
		}
	}
	return false
}
