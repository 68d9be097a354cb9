package control

// What a command's calls may take.
const (
	// MaxCalls is how many one command can have open.
	MaxCalls = 16
	// MaxCallSize leaves room in a message for what the agent adds.
	MaxCallSize = maxAnswer - 1<<10
)
