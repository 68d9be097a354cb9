package vmm

// Descriptors are a host's limits on open files, where its file server holds one
// for each file that a guest has cached. The zero value is for any other host.
type Descriptors struct {
	// Process is the most that one VM's server can have, for all its shares.
	Process int
	System  int
}

// PerVM is the budget of each of so many VMs. Half of the system's are left to the user's other programs.
func (d Descriptors) PerVM(running int) int { return min(d.Process, d.System/2/max(running, 1)) }
