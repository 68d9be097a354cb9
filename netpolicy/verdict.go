package netpolicy

// An Action is what to do with a call. A lesser action is stricter, and the zero value blocks.
type Action uint8

// The actions, from strictest to loosest.
const (
	Block Action = iota
	Ask
	Connect
)

func (a Action) String() string { return [...]string{"block", "ask", "connect"}[a] }

// A Verdict is the policy's answer to a call.
type Verdict struct {
	Action Action
	Reason Reason
}

// A Reason says why a verdict was given.
type Reason struct {
	Kind ReasonKind
	// Mode is set for [ByMode].
	Mode Mode
	// Rule is the rule that decided, or the host of a [PathRule] that did.
	Rule Rule
	// Path is the path of the built-in block rule that decided, if it has one.
	Path string
	// Secret is the secret's name, for [BySecret].
	Secret string
}

// A ReasonKind says which part of a policy decided.
type ReasonKind uint8

// The kinds of reason.
const (
	ByMode ReasonKind = iota
	ByAllowRule
	ByDenyRule
	ByRegistry
	ByPrivateAddress
	ByInvalidHost
	ByReadRule
	BySecret
	ByBuiltinRead
	ByBuiltinBlock
	// ByBuiltinInspection lets a connection go ahead only so that its requests can be judged.
	ByBuiltinInspection
	ByRedirect
)

// String returns the reason as the call log's rule field has it.
func (r Reason) String() string {
	switch r.Kind {
	case ByAllowRule:
		return "allow " + r.Rule.String()
	case ByDenyRule:
		return "deny " + r.Rule.String()
	case ByReadRule:
		return "read-only " + r.Rule.String()
	case BySecret:
		return "host of secret " + r.Secret
	case ByBuiltinRead:
		return "built-in read-only " + r.Rule.String()
	case ByBuiltinBlock:
		return "built-in deny " + r.Rule.String() + r.Path
	case ByBuiltinInspection:
		return "built-in: each request is judged"
	case ByRegistry:
		return "registry"
	case ByRedirect:
		return "a registry's redirect"
	case ByPrivateAddress:
		return "private address"
	case ByInvalidHost:
		return "invalid host"
	default:
		return "mode " + r.Mode.String()
	}
}

// Quiet reports whether c can be blocked without telling the user: it is known telemetry, or
// the user denied that very host. A block of a name that resolves to a denied address is not
// quiet, since the user may not expect it.
func (r Reason) Quiet(c Call) bool {
	return r.Kind == ByBuiltinBlock || (r.Kind == ByDenyRule && r.Rule.Names(c))
}
