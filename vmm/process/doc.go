// Package process is the driver for Linux hosts that cannot run a fast VM. The
// agent starts in new user, mount, PID, network, IPC and UTS namespaces, without
// root, and builds the same guest there. The guest shares the host's kernel.
package process
