//go:build linux

// Package nested holds the small programs that a command can run inside the sandbox: the
// proxy for an install, the sandbox's own fend, and the browser opener. All are links to the
// agent's binary, and [Main] picks one by its name. They run as the command's user, and can
// only send a [control.Call] to the helper.
package nested

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"slices"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
)

const (
	// BinDir holds fend and the [Openers], and is on every command's PATH.
	BinDir = guest.FilesDir + "/bin"
	// InstallProxy replaces a process that is about to run an install, and gets that process's arguments.
	InstallProxy = guest.FilesDir + "/install"
	// Socket leads to the agent. Each command has its own, by which the agent knows who calls.
	Socket = guest.CallersDir + "/agent"
)

// Link makes the programs' names lead to self, which is the agent's file.
func Link(self string) error {
	err := errors.Join(os.Mkdir(BinDir, 0o755), os.Symlink(self, BinDir+"/fend"), os.Symlink(self, InstallProxy))
	for _, name := range Openers {
		err = errors.Join(err, os.Symlink(self, BinDir+"/"+name))
	}
	return err
}

// Main runs the program that argv names, if it is one of these, and returns its exit status.
func Main(argv []string) (status int, ran bool) {
	switch {
	case len(argv) > 1 && argv[0] == InstallProxy:
		return report(proxy(argv[1:], nil)), true
	case len(argv) > 0 && path.Base(argv[0]) == "fend":
		return fend(argv[1:]), true
	case len(argv) > 0 && slices.Contains(Openers, path.Base(argv[0])):
		return openPage(argv[1:]), true
	}
	return 0, false
}

// A connection carries one call.
type connection struct {
	*net.UnixConn
	answers *bufio.Reader
}

func dial(call *control.Call) (*connection, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: Socket})
	if err != nil {
		return nil, fmt.Errorf("reach the sandbox's agent: %w", err)
	}
	_, _ = protodelim.MarshalTo(conn, call) // if the agent stops reading, its answer says why
	return &connection{conn, bufio.NewReader(conn)}, nil
}

func (c *connection) answer() *control.CallAnswer {
	var answer control.CallAnswer
	if err := protodelim.UnmarshalFrom(c.answers, &answer); err != nil {
		return &control.CallAnswer{Status: api.StatusFailed, Error: fmt.Sprint("the sandbox's agent did not answer: ", err)}
	}
	return &answer
}

// fail says why fend did not run the command.
func fail(err error, remedy string) int { return report(failure(err, remedy)) }

func failure(err error, remedy string) *control.CallAnswer {
	return &control.CallAnswer{Status: api.StatusFailed, Error: err.Error(), Hint: remedy}
}

func report(answer *control.CallAnswer) int {
	if answer.GetError() != "" {
		fmt.Fprintln(os.Stderr, "fend:", answer.GetError())
	}
	if answer.GetHint() != "" {
		fmt.Fprintln(os.Stderr, "hint:", answer.GetHint())
	}
	return int(answer.GetStatus())
}
