package control

// Limits on the calls that a command makes to the helper.
const (
	// MaxCalls is how many calls one command can have open at once.
	MaxCalls = 16
	// MaxCallSize leaves room in a message for what the agent adds.
	MaxCallSize = maxAnswer - 1<<10
)
