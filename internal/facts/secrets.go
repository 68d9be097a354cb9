package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	ListSecretNames        = `list names alone, like "API_TOKEN"; ` + "`fend secret set` stores the value and the host"
	ImportTokensAndInstall = "store the tokens of your ~/.npmrc with `fend secret import-npmrc`, and install again"
	BindSecret             = "if this host should receive it, bind the secret to it with `fend secret set`"
	ListSecrets            = "`fend secret list` shows the stored ones"
	StoreClaudeToken       = "or store the token of `claude setup-token` with `fend secret set CLAUDE_CODE_OAUTH_TOKEN --host api.anthropic.com`"
	PassVariableAsSecret   = "or pass a variable of yours with `fend --secret NAME@HOST`"
)

// StoreSecret is the remedy for a secret that is not stored.
func StoreSecret(name string) string {
	return fmt.Sprintf("store it with `fend secret set %s --host HOST`", name)
}

// RebindSecret is the remedy for a --secret flag that names another host than the stored secret does.
func RebindSecret(host string) string {
	return fmt.Sprintf("leave out @%s; if that host should receive it, store it again with `fend secret set`", host)
}

// AllowSecret is the remedy for a token whose use the user has not approved.
func AllowSecret(name string) string {
	return fmt.Sprintf("to allow it without a question, run the command as `fend --secret %s …`", name)
}

// SetSecretCommand returns the command that stores a secret again. A registry's token comes from ~/.npmrc.
func SetSecretCommand(name string, hosts []string, forRegistry bool) string {
	if forRegistry {
		return "fend secret import-npmrc"
	}
	return "fend secret set " + name + " --host " + strings.Join(hosts, " --host ")
}

// SecretsUnreadable says that the list of stored secrets cannot be read.
type SecretsUnreadable struct{ Err error }

func (f SecretsUnreadable) Message() Message {
	return Message{Text: "no stored secret can be used: " + f.Err.Error(), Remedy: hint.Of(f.Err)}
}

// SecretNotStored is a name under the secrets key that has no value.
type SecretNotStored struct{ Name string }

func (f SecretNotStored) Message() Message {
	return Message{
		Text:   fmt.Sprintf("the secrets key lists %s, which is not stored, so the command does not get it", f.Name),
		Remedy: StoreSecret(f.Name),
	}
}

// OtherCredentialUsed is an agent's credential that is used because a preferred one has failed.
type OtherCredentialUsed struct {
	Name string
	Err  error
}

func (f OtherCredentialUsed) Message() Message {
	return Message{Text: fmt.Sprintf("using %s, since %v", f.Name, f.Err), Remedy: hint.Of(f.Err)}
}

// SecretFailed is trouble with a secret during a request.
type SecretFailed struct{ Name, Cause, Remedy string }

func (f SecretFailed) Message() Message {
	return requestMessage("secret "+f.Name+": "+f.Cause, f.Remedy)
}

// IndexNeedsPassword is a Python index that has refused a request.
type IndexNeedsPassword struct{ Host string }

func (f IndexNeedsPassword) Message() Message {
	return requestMessage("the index at "+f.Host+" may need a password; fend sends only a stored secret's placeholder",
		"store the password with `fend secret set`, bound to that host, and put its variable in the index's URL")
}

// RegistryNeedsToken is an npm registry that has refused a request. Variable is the one that the project's
// .npmrc names for its token, if any.
type RegistryNeedsToken struct{ Host, Variable string }

func (f RegistryNeedsToken) Message() Message {
	remedy := "store those of your ~/.npmrc with `fend secret import-npmrc`"
	if f.Variable != "" {
		remedy += fmt.Sprintf(", or use your variable with `fend --secret %s@%s …`", f.Variable, strings.TrimSuffix(f.Host, ":443"))
	}
	return requestMessage("the registry at "+f.Host+" may need a token; fend sends only stored ones, and only over HTTPS", remedy)
}

// TokenFileSkipped is an .npmrc whose tokens are not imported, since the project controls it.
type TokenFileSkipped struct{ Path string }

func (f TokenFileSkipped) Message() Message {
	return Message{Text: safetext.Path(f.Path) + " is passed over, as the project can change it"}
}

// TokenKeyMisspelt is a token whose key npm would not read. Place is safe to print.
type TokenKeyMisspelt struct{ Place, Meant string }

func (f TokenKeyMisspelt) Message() Message {
	return Message{Text: fmt.Sprintf("%s is passed over, as it is by npm: write the key exactly as %s", f.Place, f.Meant)}
}

// TokenUnusable is a token that cannot be imported. Place is safe to print.
type TokenUnusable struct {
	Place string
	Err   error
}

func (f TokenUnusable) Message() Message {
	return Message{Text: fmt.Sprintf("%s is passed over: %v", f.Place, f.Err)}
}
