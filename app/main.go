package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/desktop"
	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/app/tray"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
)

const usage = `Usage: fend-menubar [--version]

Shows fend's projects, questions and blocked hosts in the menu bar or the panel,
until you choose Quit. It starts the helper if none runs.
`

// Main runs the program and returns its exit status. Call it from the main goroutine.
func Main(args []string) int {
	var err error
	switch {
	case len(args) == 0:
		err = launch()
	case args[0] == "--version":
		fmt.Println("fend-menubar", api.Version)
	case args[0] == "--help" || args[0] == "-h":
		fmt.Print(usage)
	default:
		err = hint.Wrap(fmt.Errorf("unknown argument %q", args[0]), "run it with none, or with --help")
	}
	if err == nil {
		return 0
	}
	printError(err)
	if errors.Is(err, errRunning) {
		return 0
	}
	return api.StatusFailed
}

func printError(err error) {
	fmt.Fprintln(os.Stderr, "fend-menubar:", err)
	if remedy := hint.Of(err); remedy != "" {
		fmt.Fprintln(os.Stderr, "hint:", remedy)
	}
}

func launch() error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return hint.Wrap(err, "set HOME")
	}
	own, err := programs.Beside()
	if err != nil {
		return err
	}
	session, err := desktop.Join()
	if err != nil {
		return err
	}
	defer session.Close()
	lock, err := lockApp(paths.Home)
	if err != nil {
		return err
	}
	defer lock.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{
		paths: paths, programs: own, lock: lock, session: session,
		logger:  slog.New(slog.NewTextHandler(os.Stderr, nil)),
		state:   menu.State{Version: api.Version, Home: home},
		asker:   asker{shown: map[string]bool{}},
		results: make(chan func()),
	}
	return tray.Run(func(icon *tray.Tray) { a.run(ctx, icon) })
}
