package envvars

import (
	"regexp"
	"strings"
	"sync"
)

// These are parts of regular expressions.
const (
	// TokenName matches the name of a variable, a flag or a field that holds a token. Use it with (?i).
	TokenName = `[\w.-]*(?:token|secret|passw(?:or)?d|passphrase|credentials?|api[_-]?key|(?:access|private)[_-]?key|authorization|cookie)[\w.-]*` +
		`|(?:[\w.-]*[_.-])?(?:auth|otp|pass|pwd|key|pat|dsn|bearer)`
	// TokenShape matches the tokens of well-known services. Use it after \b.
	TokenShape = `(?:(?:npm_[A-Za-z0-9]{20}|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-ant-|sk-proj-|[sr]k_(?:live|test)_|pypi-AgE|AIza)[\w-]{8,}` +
		`|(?:sk-|hf_)[A-Za-z0-9]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)`
)

var (
	tokenName  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:` + TokenName + `)$`) })
	tokenValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b` + TokenShape + `|PRIVATE KEY-----|(?i:\bbearer\s+\S{8})` +
			// A URL's password, and a field of a query, a connection string or JSON.
			`|://[^\s/@]*:\S+@|(?i:(?:^|[^\w.-])(?:` + TokenName + `)(?:=|["']:)\s*\S)`)
	})
)

// LooksLikeToken reports whether a variable's name or value suggests a secret. Either may be empty.
func LooksLikeToken(name, value string) bool {
	return tokenName().MatchString(name) || tokenValue().MatchString(value) || hasRandomWord(value)
}

// hasRandomWord finds a key in hexadecimal, in base64 or as a UUID. Unlike a
// name with a version in it, that changes between digits and letters many times.
func hasRandomWord(value string) bool {
	const minLength, minChanges = 20, 5
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" \t\n.,:;=@?&*", r) }) {
		changes := 0
		for i := 1; i < len(word); i++ {
			if isDigit(word[i]) != isDigit(word[i-1]) && !strings.ContainsAny(word[i-1:i+1], "/-_") {
				changes++
			}
		}
		if len(word) >= minLength && changes >= minChanges {
			return true
		}
	}
	return false
}
