package facts

import (
	"fmt"

	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	ListRules           = "`fend net list` shows its rules"
	OverruleBuiltin     = "overrule it with `fend net allow` or `fend net deny`, or put builtin = false under [network] in config.toml"
	WriteWildcardDomain = "write *.example.com, or decide for all hosts at once with `fend net mode`"
	PublishYourself     = "to publish or to manage an account, type that command yourself, as in `fend npm publish`, and confirm it"
	AllowRestOfHost     = "this path is not a registry's; to use the rest of its host, allow that with `fend net allow`"
)

// AllowIfTrusted is the remedy for a request that an allow rule would let through.
func AllowIfTrusted(rule string) string {
	return fmt.Sprintf("if you trust it: fend net allow %s", rule)
}

// StillBlocked is a rule that the user has changed, and that another rule or the mode still blocks.
type StillBlocked struct {
	Rule, Reason string
	InPart       bool
	Unblock      Unblock
}

func (f StillBlocked) Message() Message {
	extent := ""
	if f.InPart {
		extent = " in part"
	}
	return Message{Text: fmt.Sprintf("%s is still blocked%s: %s", f.Rule, extent, f.Reason), Remedy: f.Unblock.Remedy()}
}

// StillOpen is a host that got a read-only rule, and that another rule or the mode allows in full.
type StillOpen struct{ Host, Reason string }

func (f StillOpen) Message() Message {
	return Message{Text: fmt.Sprintf("%s is still open to more than downloads: %s", f.Host, f.Reason)}
}

// HostPortBlocked is a call to a port of the sandbox's localhost that may have been meant for the host's.
type HostPortBlocked struct {
	Port    uint16
	Unblock Unblock
}

func (f HostPortBlocked) Message() Message {
	return Message{
		Text:   fmt.Sprintf("nothing listens on the sandbox's localhost:%d; to reach the host's: %s", f.Port, f.Unblock.Remedy()),
		Timing: CanWait,
	}
}

// requestMessage escapes and cuts a message that quotes what the guest sent.
func requestMessage(text, remedy string) Message {
	return Message{Text: safetext.Line(text, 600), Remedy: safetext.Line(remedy, 600)}
}

// RequestRefused is a request inside an allowed connection that did not go out, or went without its secret.
type RequestRefused struct {
	Host string
	// Secret is the name of the secret that was withheld, if any.
	Secret string
	// Sender is the package or the process that made the request, if that is known.
	Sender        string
	Cause, Remedy string
}

func (f RequestRefused) Message() Message {
	text := "refused a request to " + f.Host
	if f.Secret != "" {
		text = "did not send " + f.Secret + " to " + f.Host
	}
	if f.Sender != "" {
		text += " for " + f.Sender
	}
	return requestMessage(text+": "+f.Cause, f.Remedy)
}

// A NotDownload says why a read-only rule or a secret does not allow a call to its host. It is a
// detail of the question about that call. The zero value has an empty text.
type NotDownload uint8

// The reasons why a call is not a download.
const (
	RejectsCertificate NotDownload = iota + 1
	NotHTTP
	SecretWithoutTLS
	WriteRequest
	ForeignCredential
	PathNotCovered
)

func (n NotDownload) String() string {
	return [...]string{
		RejectsCertificate: "the program rejects fend's certificate, so it cannot be kept to downloads",
		NotHTTP:            "the program does not speak HTTP, so it cannot be kept to downloads",
		SecretWithoutTLS:   "the connection has no TLS, and a secret opens its host to HTTPS alone",
		WriteRequest:       "the request is no download",
		ForeignCredential:  "the request has a credential that fend did not give the command",
		PathNotCovered:     "no read-only rule covers the request",
	}[n]
}

// A Resource is something that the gateway limits for each sandbox.
type Resource uint8

// The resources. LongHeads are large TLS hellos and HTTP heads that are still arriving.
const (
	TCPConnections Resource = iota
	PendingConnections
	InterceptedConnections
	LongHeads
	UDPFlows
)

// TooManyAtOnce is a limit of the gateway that a sandbox has reached.
type TooManyAtOnce struct {
	Max int
	Of  Resource
}

func (f TooManyAtOnce) Message() Message {
	what := [...]string{
		TCPConnections:         "TCP connections",
		PendingConnections:     "connections that wait for one host and port",
		InterceptedConnections: "connections to registries and to hosts that have a secret or a read-only rule",
		LongHeads:              "unfinished TLS hellos or HTTP heads of over 8 KiB",
		UDPFlows:               "UDP flows",
	}[f.Of]
	return Message{
		Text:   fmt.Sprintf("a sandbox can have %d %s at once, and more were refused", f.Max, what),
		Remedy: "make fewer at once, and close each when it is done",
	}
}

// RootsUnreadable is a file of CA roots that a variable or a setting names, and that gives none.
type RootsUnreadable struct {
	Setting, Path string
	Err           error
}

func (f RootsUnreadable) Message() Message {
	return Message{Text: fmt.Sprintf("%s adds no CA roots: %s: %v", f.Setting, safetext.Line(f.Path, 200), f.Err)}
}

// SystemProxyUnreadable says that macOS did not give its proxy setting.
type SystemProxyUnreadable struct{ Cause string }

func (f SystemProxyUnreadable) Message() Message {
	return Message{Text: "cannot read the system's proxy setting: scutil: " + f.Cause}
}

// SystemProxyIsPAC says that macOS chooses its proxy with a script.
type SystemProxyIsPAC struct{}

func (SystemProxyIsPAC) Message() Message {
	return Message{Text: "the system's proxy is set by a PAC script, which fend does not support; if connections fail, set HTTPS_PROXY and HTTP_PROXY"}
}
