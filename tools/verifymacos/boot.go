package main

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// booted is the step that all need which run a command.
const booted = "boot"

var bootSteps = []step{
	{name: "signatures", macOnly: "codesign", run: checkBuildSignatures},
	{name: "setup", limit: 30 * time.Minute, run: checkSetup},
	{name: "doctor", run: checkDoctor},
	{name: booted, needs: "setup", run: checkBoot},
	{name: "layers", needs: booted, run: checkLayers},
	{name: "warm commands", needs: booted, run: checkWarmCommands},
}

// checkSetup is the one step that may use the network.
func checkSetup(ctx context.Context, u *user) (string, error) {
	online := folder{dir: u.dir, program: u.program, env: u.base}.with(realVariables(downloadVariables)...)
	return "the image and Node are in the cache", errorOf(online.fend(ctx, "setup"))
}

func checkDoctor(ctx context.Context, u *user) (string, error) {
	return "`fend doctor` finds that commands can run", errorOf(u.fend(ctx, "doctor"))
}

func checkBoot(ctx context.Context, u *user) (string, error) {
	_, _ = u.fend(ctx, "stop") // there may be nothing to stop
	kernel, err := u.compare(ctx, "The first command, with its boot", 1, u.folder, nil, "uname", "-sr")
	if err != nil {
		log, _ := u.run(ctx, "tail", "-n", "5", u.fendHome()+"/helper.log")
		return "", fmt.Errorf("%w\nhelper.log:%s", err, lastLines(strings.ReplaceAll(log, `\n`, "\n")))
	}
	s, err := u.status(ctx)
	if u.driver = s.Driver; err == nil && (!strings.HasPrefix(kernel, "Linux ") || runtime.GOOS == "darwin" && s.Driver != "vz") {
		err = fmt.Errorf("the driver %q runs %q", s.Driver, kernel)
	}
	if !s.Accelerated {
		kernel += ", emulated"
	}
	return fmt.Sprintf("the %s driver runs %s", s.Driver, kernel), err
}

func checkLayers(ctx context.Context, u *user) (string, error) {
	if u.driver == "process" {
		return "", skip("the process driver has no VM and no share; set FEND_ISOLATION=vm")
	}
	return "Node runs from EROFS, over the read-only share", inOrder(
		func() error { return u.prints(ctx, "erofs", "stat", "-f", "-c", "%T", "/usr/local/bin/node") },
		func() error { return u.prints(ctx, "linux", "node", "-p", "process.platform") },
	)
}

func checkWarmCommands(ctx context.Context, u *user) (string, error) {
	const runs = 9
	return "ran `true` and Node " + strconv.Itoa(runs) + " times each", inOrder(
		func() error { return errorOf(u.compare(ctx, "true", runs, u.folder, nil, "true")) },
		func() error { return errorOf(u.compare(ctx, "node -e 0", runs, u.folder, nil, "node", "-e", "0")) },
	)
}
