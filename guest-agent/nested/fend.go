//go:build linux

package nested

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/dotenv"
	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/internal/hint"
)

const usage = `Usage: fend [flags] COMMAND [ARGS…]

This is the sandbox's own fend. It runs the command under the rules of the one
that it is part of. It takes the flags of the host's fend: --network and
--min-age can make those rules stricter, and no flag can loosen them.
`

// options are the flags of the host's fend.
type options struct {
	// rules has the flags that change the sandbox's rules.
	rules               api.Start
	env, envFiles       []string
	here, version, help bool
}

func (o *options) parse(args []string) ([]string, error) {
	f := pflag.NewFlagSet("fend", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.SetInterspersed(false)
	for name, list := range map[string]*[]string{
		"env-file": &o.envFiles, "allow": &o.rules.Allow, "allow-read": &o.rules.AllowRead, "allow-write": &o.rules.AllowWrite, "secret": &o.rules.Secrets,
	} {
		f.StringArrayVar(list, name, nil, "")
	}
	for name, text := range map[string]*string{"network": &o.rules.Network, "min-age": &o.rules.MinAge, "isolation": &o.rules.Isolation} {
		f.StringVar(text, name, "", "")
	}
	f.StringArrayVarP(&o.env, "env", "e", nil, "")
	f.BoolVar(&o.rules.AllowGit, "allow-git", false, "")
	f.BoolVar(&o.here, "here", false, "")
	f.BoolVarP(&o.version, "version", "v", false, "")
	f.BoolVarP(&o.help, "help", "h", false, "")
	// These flags affect only the host's fend, so they are accepted and ignored.
	f.BoolP("quiet", "q", false, "")
	f.BoolP("monitor", "m", false, "")
	f.BoolP("debug", "d", false, "")
	f.String("watch", "", "")

	err := f.Parse(args)
	switch word := f.Arg(0); {
	case err != nil || f.ArgsLenAtDash() == 0:
	case word == "run":
		err = f.Parse(f.Args()[1:])
	case word == "version" || word == "help":
		o.version, o.help = word == "version", word == "help"
	case slices.Contains(guest.FendCommands, word) || slices.Contains(guest.Agents, word):
		return nil, hint.Wrap(fmt.Errorf("`fend %s` does not work inside the sandbox", word), "run it on the host")
	}
	if err != nil {
		return nil, hint.Wrap(err, "see `fend --help` on the host")
	}
	return f.Args(), nil
}

// fend is the sandbox's own `fend`. It runs a command, so that a git hook or a script that
// calls fend works both on the host and in the sandbox.
func fend(args []string) int {
	var o options
	argv, err := o.parse(args)
	if err == nil {
		argv, err = o.setVariables(argv)
	}
	switch {
	case err != nil:
		return fail(err, hint.Of(err))
	case o.version:
		fmt.Println("fend", api.Version)
		return 0
	case o.help:
		fmt.Print(usage)
		return 0
	case len(argv) == 0:
		return fail(errors.New("no command to run"), "try `fend npm install`")
	case o.here:
		return fail(errors.New("--here cannot choose another project inside the sandbox"), "leave it out, or run this on the host")
	}
	if proto.Size(&o.rules) > 0 {
		for i, path := range o.rules.GetAllowWrite() {
			o.rules.AllowWrite[i], _ = filepath.Abs(path) // an empty path is refused
		}
		if answer := proxy(argv, &o.rules); !answer.GetInPlace() {
			return report(answer)
		}
	}

	program, err := exec.LookPath(argv[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		if err = unix.Exec(program, argv, os.Environ()); errors.Is(err, unix.ENOEXEC) {
			err = unix.Exec("/bin/sh", append([]string{"sh", program}, argv[1:]...), os.Environ())
		}
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return report(&control.CallAnswer{Status: api.StatusNotFound, Error: argv[0] + ": command not found"})
	}
	return report(&control.CallAnswer{Status: api.StatusNotExecutable, Error: fmt.Sprintf("%s: %v", argv[0], err)})
}

// setVariables applies --env-file, --env and the assignments that start argv. It returns the rest of argv.
func (o *options) setVariables(argv []string) ([]string, error) {
	for _, path := range slices.Backward(o.envFiles) { // what comes later in env wins
		values, err := dotenv.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for name, value := range values {
			o.env = slices.Insert(o.env, 0, name+"="+value)
		}
	}
	assigned, argv := envvars.Assignments(argv)
	for _, pair := range slices.Concat(o.env, assigned) {
		// A bare NAME needs nothing done: the command inherits the variable anyway.
		if name, value, given := strings.Cut(pair, "="); given {
			if err := os.Setenv(name, value); err != nil {
				return nil, hint.Wrap(fmt.Errorf("cannot set the variable %q", name), "write --env NAME=VALUE")
			}
		}
	}
	return argv, nil
}
