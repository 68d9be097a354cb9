package vmm

// Descriptors are a host's limits on open files. They matter where the file server holds a
// descriptor for each file that a guest has cached, as Apple's does. Other hosts use the
// zero value.
type Descriptors struct {
	// Process is the most that one VM's server can have, for all its shares.
	Process int
	System  int
}

// PerVM returns each VM's budget when that many are running. Half of the system's limit is
// left to the user's other programs.
func (d Descriptors) PerVM(running int) int { return min(d.Process, d.System/2/max(running, 1)) }
