//go:build linux

// Package agent is the first process of a sandbox. It builds the guest's file tree and
// network, and then runs commands for the helper. [Main] starts it, and server.go answers
// the helper's calls.
//
// Nothing here protects the host: the helper assumes that a command may have taken the agent
// over. The agent keeps commands apart from each other.
//
// Its packages:
//   - boot, layers and network set the guest up.
//   - command and launch run one command, and readers detects when it wants input.
//   - workspace is the file system through which commands see the project. copies keeps
//     node_modules on the sandbox's disk, and shares bounds the kernel's cache of the
//     host's folders.
//   - ports, sockets and callers find listening ports, and who is behind a connection.
//   - nested has the programs with which a command calls the helper.
package agent

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/boot"
	"github.com/fend-dev/fend/guest-agent/command"
	"github.com/fend-dev/fend/guest-agent/launch"
	"github.com/fend-dev/fend/guest-agent/layers"
	"github.com/fend-dev/fend/guest-agent/nested"
	"github.com/fend-dev/fend/guest-agent/network"
	"github.com/fend-dev/fend/guest-agent/ports"
)

// Main runs the agent until its control stream ends.
func Main(args []string) error {
	// Every mode of this program rearranges the mounts that it finds, which would wreck a host.
	if os.Getpid() != 1 || len(args) == 0 {
		return errors.New("this program runs inside a sandbox, where fend starts it")
	}
	switch {
	case args[0] == launch.Role:
		return launch.Main()
	case args[0] == guest.SendLayerRole && len(args) == 3:
		return layers.Send(args[1], args[2])
	}
	// Catch these signals rather than ignore them, because commands would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP, syscall.SIGINT)

	system, err := boot.Up(args[0], args[1:])
	if err != nil {
		return err
	}
	if err := nested.Link(boot.Self); err != nil {
		return err
	}
	store, err := layers.NewStore(system.VM())
	if err != nil {
		return err
	}
	links, err := network.Up()
	if err != nil {
		return err
	}
	stream, err := system.Control()
	if err != nil {
		return err
	}
	agent := &server{system: system, links: links, layers: store, commands: command.NewRunner(links, system.VM(), system.Copies.Changed)}
	return control.Serve(stream, agent, &ports.Server{CommandOf: agent.commands.CommandOf},
		agent.commands.Calls.Register, system.Reporter.Register, system.Copies.Register, agent.registerLocks)
}
