// Package fendvm is all of the program fend-vm except its calls into
// Virtualization.framework. It runs one VM for the helper that started it, and ends the VM
// when that helper goes away. It imports nothing beyond the standard library and the guest's
// constants, since another module builds it.
//
// The helper and fend-vm exchange JSON values on one socket. The first [Request] starts the
// VM. Each request gets a [Report] with its ID once it is done, and a last report without an
// ID says how the VM ended. To stop the VM, the helper closes the socket.
package fendvm

// Version is the protocol's. fend-vm refuses any other.
const Version = 3

// The descriptors that fend-vm inherits, in blocking mode.
const (
	// RequestsFD carries requests and reports.
	RequestsFD = 3 + iota
	// ControlFD is relayed to the agent.
	ControlFD
	// FramesFD is the datagram socket of the guest's network device.
	FramesFD
	// ConsoleFD is a pipe for what the guest writes to its console.
	ConsoleFD
)

// An Action is what a request asks for.
type Action string

// The actions.
const (
	Start  Action = "start"
	Pause  Action = "pause"
	Resume Action = "resume"
)

// A Request is a message from the helper. Its ID is not zero.
type Request struct {
	ID     uint64 `json:"id"`
	Action Action `json:"action"`
	// Version and Config accompany [Start].
	Version int     `json:"version,omitempty"`
	Config  *Config `json:"config,omitempty"`
}

// A State says whether a VM is running, paused or has ended.
type State string

// The states. A VM is [Stopped] once its guest has powered off.
const (
	Running State = "running"
	Paused  State = "paused"
	Stopped State = "stopped"
	Failed  State = "failed"
)

// A Report is a message from fend-vm.
type Report struct {
	ID    uint64 `json:"id,omitempty"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
}
