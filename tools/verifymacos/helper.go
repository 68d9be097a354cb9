package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var helperSteps = []step{
	{name: "pause", needs: booted, run: checkPause},
	{name: "killed helper", needs: booted, run: checkKilledHelper},
	{name: "backups", needs: booted, macOnly: "Time Machine", run: checkBackups},
	{name: "launchd", needs: booted, macOnly: "launchd", limit: 5 * time.Minute, run: checkLaunchd},
}

func checkPause(ctx context.Context, u *user) (string, error) {
	const paused, tolerance = 3 * time.Second, time.Second
	if _, err := u.with("FEND_IDLE_PAUSE=1s").fend(ctx, "true"); err != nil {
		return "", err
	}
	if err := await(ctx, time.Minute, "the sandbox to pause", func() bool { s, _ := u.status(ctx); return s.State == "paused" }); err != nil {
		return "", err
	}
	time.Sleep(paused) // for a clock that stands still to fall behind
	before := time.Now()
	out, err := u.fend(ctx, "date", "+%s%N")
	if err != nil {
		return "", err
	}
	nanoseconds, err := strconv.ParseInt(out, 10, 64)
	if clock := time.Unix(0, nanoseconds); err == nil && (before.Sub(clock) > tolerance || time.Until(clock) > tolerance) {
		err = fmt.Errorf("the sandbox's clock is off by %v", clock.Sub(before).Round(time.Millisecond))
	}
	return "a paused sandbox resumes, with the right time", err
}

func (f folder) hasEnded(ctx context.Context, pid int) bool {
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return true
	}
	state, _ := f.run(ctx, "ps", "-o", "stat=", "-p", strconv.Itoa(pid))
	return strings.HasPrefix(state, "Z") // nobody has reaped it yet
}

func checkKilledHelper(ctx context.Context, u *user) (string, error) {
	if _, err := u.fend(ctx, "sh", "-c", "echo kept > ~/file && sync"); err != nil {
		return "", err
	}
	s, err := u.status(ctx)
	if err != nil {
		return "", err
	}
	return "its sandbox ends too, and the next command finds the disk whole", inOrder(
		func() error { return syscall.Kill(s.helper, syscall.SIGKILL) },
		func() error {
			return await(ctx, 30*time.Second, "the sandbox's process to end", func() bool { return u.hasEnded(ctx, s.PID) })
		},
		func() error { return u.prints(ctx, "kept", "sh", "-c", "cat ~/file") },
	)
}

// checkBackups reads the mark itself, since tmutil calls all of the temporary folder excluded.
func checkBackups(ctx context.Context, u *user) (string, error) {
	disks, err := filepath.Glob(u.fendHome() + "/state/*/disk.img")
	if len(disks) == 0 {
		return "", errors.Join(errors.New("the sandbox has no disk"), err)
	}
	return "the sandbox's disk is marked as excluded", errorOf(u.run(ctx, "xattr", "-p", "com.apple.metadata:com_apple_backup_excludeItem", disks[0]))
}

var launchdPID = regexp.MustCompile(`(?m)^\s*pid = (\d+)$`)

// A job is the made-up user's helper in launchd. Its label has a hash of FEND_HOME, so it is not the real user's.
type job struct {
	folder
	file, target string
}

func (u *user) findJob() (job, error) {
	files, err := filepath.Glob(filepath.Join(u.root, "home/Library/LaunchAgents/dev.fend.helper-*.plist"))
	if len(files) != 1 {
		return job{}, errors.Join(fmt.Errorf("`fend daemon install` wrote %d plists", len(files)), err)
	}
	return job{u.folder, files[0], fmt.Sprintf("gui/%d/%s", os.Getuid(), strings.TrimSuffix(filepath.Base(files[0]), ".plist"))}, nil
}

// pid is zero unless launchd runs the job.
func (j job) pid(ctx context.Context) (pid int) {
	out, _ := j.run(ctx, "launchctl", "print", j.target)
	if match := launchdPID.FindStringSubmatch(out); match != nil {
		pid, _ = strconv.Atoi(match[1])
	}
	return pid
}

// serves fails unless a command of f's is served by the job.
func (j job) serves(ctx context.Context, f folder) error {
	if _, err := f.fend(ctx, "true"); err != nil {
		return err
	}
	s, err := f.status(ctx)
	if pid := j.pid(ctx); err == nil && pid != s.helper {
		err = fmt.Errorf("the helper is process %d, and launchd's is %d", s.helper, pid)
	}
	return err
}

func checkLaunchd(ctx context.Context, u *user) (_ string, err error) {
	if _, err := u.run(ctx, "launchctl", "print", fmt.Sprint("gui/", os.Getuid())); err != nil {
		return "", skip("nobody is logged in at this Mac's screen")
	}
	first, moved := u.folder, u.folder
	first.program, moved.program = filepath.Join(u.root, "first/fend"), filepath.Join(u.root, "moved/fend")
	var j job
	defer func() {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		err = errors.Join(err, errorOf(u.fend(ctx, "daemon", "stop")), errorOf(u.fend(ctx, "daemon", "uninstall")))
		if j.target != "" && errorOf(u.run(ctx, "launchctl", "print", j.target)) == nil {
			err = errors.Join(err, errors.New("launchd has the job after `fend daemon uninstall`"), errorOf(u.run(ctx, "launchctl", "bootout", j.target)))
		}
	}()
	return "it runs the helper, again after a kill, not after a stop, and from a folder that has moved", inOrder(
		func() error { return errorOf(u.fend(ctx, "daemon", "stop")) },
		func() error { return errorOf(u.run(ctx, "cp", "-Rp", u.bin+"/.", filepath.Dir(first.program))) },
		func() error { return errorOf(first.fend(ctx, "daemon", "install")) },
		func() (err error) { j, err = u.findJob(); return err },
		func() error { return j.serves(ctx, first) },
		func() error { return j.survivesKill(ctx) },
		func() error { return errorOf(first.fend(ctx, "daemon", "stop")) },
		func() error {
			if await(ctx, respawnWait, "", func() bool { return j.pid(ctx) != 0 }) == nil {
				return errors.New("launchd started the helper again after `fend daemon stop`")
			}
			return j.serves(ctx, first)
		},
		func() error { return os.Rename(filepath.Dir(first.program), filepath.Dir(moved.program)) },
		func() error { return j.serves(ctx, moved) },
		func() error { return errorOf(u.run(ctx, "grep", "-qF", moved.program, j.file)) },
	)
}

// respawnWait is more than the ten seconds that launchd leaves between two starts.
const respawnWait = 15 * time.Second

func (j job) survivesKill(ctx context.Context) error {
	killed := j.pid(ctx)
	if killed <= 1 {
		return errors.New("launchd does not run the helper")
	}
	return errors.Join(syscall.Kill(killed, syscall.SIGKILL), await(ctx, respawnWait, "launchd to start the helper again", func() bool {
		pid := j.pid(ctx)
		return pid != 0 && pid != killed
	}))
}
