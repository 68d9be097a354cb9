package netpolicy

// An Action is what becomes of a call. A lesser action is stricter, and the
// zero value blocks.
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

// A Reason is the ground of a verdict.
type Reason struct {
	Kind ReasonKind
	// Mode is set for [ByMode].
	Mode Mode
	// Rule is set for [ByAllowRule], [ByDenyRule] and [ByRegistry].
	Rule Rule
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
)

// String returns the reason as the call log's rule field has it.
func (r Reason) String() string {
	switch r.Kind {
	case ByAllowRule:
		return "allow " + r.Rule.String()
	case ByDenyRule:
		return "deny " + r.Rule.String()
	case ByRegistry:
		return "registry"
	case ByPrivateAddress:
		return "private address"
	case ByInvalidHost:
		return "invalid host"
	default:
		return "mode " + r.Mode.String()
	}
}
