package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	NetCommand      = "fend net"
	NetSettingsLoss = "the mode and the rules that `fend net` set for this project"
	TrustLoss       = "what `fend trust` approved for this project"
	TrustAgain      = "run `fend trust` again"
)

// In the facts below, a Place is a file and a line, or a variable. It is safe to print.

// Untrusted are keys of a project's file that need the user's approval.
type Untrusted struct {
	File string
	Keys []string
}

func (f Untrusted) Message() Message {
	return Message{
		Text:   fmt.Sprintf("ignoring %s in %s, which would widen the sandbox", safetext.Line(strings.Join(f.Keys, ", "), 200), f.File),
		Remedy: "review and approve it with `fend trust`",
	}
}

// OddDenyPattern is a deny pattern with a character that was probably not meant. Quoted is safe to print.
type OddDenyPattern struct{ Quoted, Oddity, Advice string }

func (f OddDenyPattern) Message() Message {
	return Message{Text: fmt.Sprintf("the deny pattern %s holds %s, and so protects only names that hold it too: %s", f.Quoted, f.Oddity, f.Advice)}
}

// Misnamed is a file that is not read, since its name is slightly wrong. Shadowed says that the right one exists
// too.
type Misnamed struct {
	File     fmt.Stringer
	Shadowed bool
}

func (f Misnamed) Message() Message {
	if f.Shadowed {
		return Message{Text: f.File.String() + ": put its settings in that file, and remove it"}
	}
	return Message{Text: f.File.String() + ": rename it"}
}

// NpmrcInUTF16 is an .npmrc that only fend can read.
type NpmrcInUTF16 struct{ Path string }

func (f NpmrcInUTF16) Message() Message {
	return Message{Text: safetext.Path(f.Path) + " is in UTF-16, which fend reads, but npm on the host does not: save it as UTF-8"}
}

// SettingNotPassed is a package manager's setting that the sandbox does not get. It never shows the value, which
// may be a secret.
type SettingNotPassed struct {
	Place, Name string
	// Oddity is a character in the value that was probably not meant.
	Oddity string
	// Unknown says that fend does not know the setting.
	Unknown bool
}

func (f SettingNotPassed) Message() Message {
	why := "its value is not a plain word or number"
	if f.Oddity != "" {
		why = "its value holds " + f.Oddity + ": type it again"
	} else if f.Unknown {
		why = "fend cannot tell its value from a secret"
	}
	return Message{Text: fmt.Sprintf("%s: %s has no effect in the sandbox, as %s", f.Place, safetext.Path(f.Name), why)}
}

// NpmrcNotYours is a file of the user's npm configuration that the project controls.
type NpmrcNotYours struct{ Path string }

func (f NpmrcNotYours) Message() Message {
	return Message{Text: safetext.Path(f.Path) + " does not count as your own npm configuration here, as the project can change it"}
}

// RelativeCAFile is a cafile setting that is not an absolute path.
type RelativeCAFile struct{ Place string }

func (f RelativeCAFile) Message() Message {
	return Message{Text: f.Place + ": cafile has no effect, as it is not an absolute path"}
}

// NpmProxyIgnored is a proxy that only npm's configuration names.
type NpmProxyIgnored struct{ Place, Key string }

func (f NpmProxyIgnored) Message() Message {
	return Message{Text: fmt.Sprintf("%s: %s has no effect: fend takes its proxy from HTTPS_PROXY, or from the system", f.Place, f.Key)}
}

// NpmKeyMisspelt is a key in an .npmrc that npm would not read. Oddity is a character in it that was probably
// not meant.
type NpmKeyMisspelt struct{ Place, Meant, Oddity string }

func (f NpmKeyMisspelt) Message() Message {
	why := "npm's keys are in lower case, with - between words and = after them"
	if f.Oddity != "" {
		why = "it holds " + f.Oddity
	}
	return Message{Text: fmt.Sprintf("%s: the key has no effect, as %s: write %s=", f.Place, why, f.Meant)}
}

// TokenInRegistryURL is a registry whose URL has one of the user's tokens in its path.
type TokenInRegistryURL struct{ Place, Key string }

func (f TokenInRegistryURL) Message() Message {
	return Message{Text: fmt.Sprintf("%s: the sandbox gets %s without the token in its path", f.Place, f.Key)}
}

// ProjectNpmrcUnreadable says that the project's .npmrc cannot be read.
type ProjectNpmrcUnreadable struct{ Err error }

func (f ProjectNpmrcUnreadable) Message() Message {
	return Message{Text: fmt.Sprintf("%v, so no registry that it names is allowed: %s", f.Err, hint.Of(f.Err))}
}

// TooManyRegistries is a project's file that names more registries than fend accepts.
type TooManyRegistries struct {
	File string
	Max  int
}

func (f TooManyRegistries) Message() Message {
	return Message{Text: fmt.Sprintf("%s names more than %d registries, so none of them is allowed", f.File, f.Max)}
}

// RegistryUnusable is a registry in the project's .npmrc whose URL gives no rule.
type RegistryUnusable struct {
	Place, Key string
	Err        error
}

func (f RegistryUnusable) Message() Message {
	return Message{Text: fmt.Sprintf("%s: %s: %v; allow its host with `fend net allow`", f.Place, f.Key, f.Err)}
}
