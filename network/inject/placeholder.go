package inject

import (
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"strings"
)

// A Placeholder is what the guest has instead of a value. It needs no escaping
// in a header, a URL, JSON or a shell.
type Placeholder string

const marker = "fendplaceholder"

// publicPrefixes are the well-known prefixes by which tools recognize a kind of token. A
// longer prefix comes before a shorter one that it begins with.
var publicPrefixes = []string{
	"sk-ant-oat01-", "sk-ant-api03-", "sk-ant-", "sk-proj-", "sk-or-v1-", "sk-",
	"sk_live_", "sk_test_", "rk_live_", "rk_test_",
	"github_pat_", "ghp_", "gho_", "ghs_", "ghu_", "glpat-",
	"npm_", "pypi-", "hf_", "xoxb-", "xoxp-", "xapp-",
}

var placeholders = regexp.MustCompile("(?:" + strings.Join(publicPrefixes, "|") + ")?" + marker + "[0-9a-f]{32}")

// NewPlaceholder returns a placeholder with 128 random bits.
func NewPlaceholder() Placeholder {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return Placeholder(marker + hex.EncodeToString(random[:]))
}

// NewPlaceholderLike is [NewPlaceholder] for tools that check how a token begins.
// If v has a well-known prefix, such as "sk-ant-oat01-", so has the placeholder.
// It takes nothing else from v, not even the length.
func NewPlaceholderLike(v Value) Placeholder {
	for _, prefix := range publicPrefixes {
		if strings.HasPrefix(v.Reveal(), prefix) {
			return Placeholder(prefix) + NewPlaceholder()
		}
	}
	return NewPlaceholder()
}

// IsPlaceholder reports whether all of s has the form of a placeholder.
func IsPlaceholder(s string) bool { return s != "" && placeholders.FindString(s) == s }
