//go:build linux

package launch

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/guest-agent/boot"
	"github.com/fend-dev/fend/guest-agent/layers"
)

// maxProcesses, threads included, keeps a fork bomb from starving the agent.
const maxProcesses = 8192

// confine gives the launcher the command's view of the guest, and no more
// rights than the command has.
func confine(view View) error {
	// When memory runs out, the kernel should kill a command and not the agent.
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0); err != nil {
		return err
	}
	if err := mountOwnView(view); err != nil {
		return err
	}
	if err := listenForCalls(); err != nil {
		return err
	}
	// A core dump would put the command's environment on a disk.
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return fmt.Errorf("forbid core dumps: %w", err)
	}
	// This fails only where the limit is lower already.
	_ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: maxProcesses, Max: maxProcesses})
	// Go raised its own limit on open files, but restores the original low one in children
	// unless the program sets a limit itself.
	var files unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &files), unix.Setrlimit(unix.RLIMIT_NOFILE, &files)); err != nil {
		return err
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	_, err := addFilter(filter(), unix.SECCOMP_FILTER_FLAG_TSYNC|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
	return err
}

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

const (
	noSuidDev = unix.MS_NOSUID | unix.MS_NODEV
	readOnly  = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | noSuidDev
)

func mountOwnView(view View) error {
	// As a slave mount, this namespace receives the agent's later mounts in the project, and
	// propagates none back.
	if err := mountAll([]mount{{"", "/", "", unix.MS_SLAVE | unix.MS_REC, ""}}); err != nil {
		return err
	}
	if err := layers.Show(view.Runtime); err != nil {
		return fmt.Errorf("show the command's layers: %w", err)
	}
	if view.Home != nil {
		if err := keepPlaces(view.Places, view.mountHome); err != nil {
			return err
		}
	}
	mounts := []mount{
		{"proc", "/proc", "proc", noSuidDev | unix.MS_NOEXEC, ""},
		// Commands share a user, so in one devpts they could type into each other.
		{"devpts", "/dev/pts", "devpts", unix.MS_NOSUID | unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620"},
		{"tmpfs", guest.CallersDir, "tmpfs", noSuidDev | unix.MS_NOEXEC, "mode=1777,size=1m,nr_inodes=64k"},
	}
	if view.SharedKernel {
		// The command is the host's user here, and so owns the agent's folders.
		// If that user is root, it owns the kernel's settings too.
		mounts = append(mounts,
			mount{"", "/proc", "", readOnly | unix.MS_NOEXEC, ""},
			mount{"", "/run", "", readOnly, ""},
			mount{"", "/dev", "", readOnly | unix.MS_NOEXEC, ""})
		for _, name := range kernelSecrets {
			if unix.Access("/proc/"+name, unix.F_OK) == nil {
				mounts = append(mounts, mount{"/dev/null", "/proc/" + name, "", unix.MS_BIND, ""})
			}
		}
	}
	return mountAll(append(mounts, mount{"tmpfs", boot.DataDir, "tmpfs", noSuidDev | unix.MS_RDONLY, "mode=755"}))
}

// mountHome runs while the launcher still sees the sandbox's disk.
func (v View) mountHome() error {
	err := mountAll([]mount{
		{v.Home.Dir, guest.Home, "", unix.MS_BIND, ""},
		{v.Home.Temp, "/tmp", "", unix.MS_BIND, ""},
		{"tmpfs", "/dev/shm", "tmpfs", noSuidDev, "mode=1777"},
	})
	if err == nil && v.Install != nil {
		err = v.Install.mount()
	}
	if err != nil {
		return err
	}
	return mountAll([]mount{{"/tmp", "/var/tmp", "", unix.MS_BIND | unix.MS_REC, ""}})
}

func mountAll(mounts []mount) error {
	for _, m := range mounts {
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mount %s: %w", m.target, err)
		}
	}
	return nil
}

// kernelSecrets are the files in /proc that reveal information about the host.
var kernelSecrets = []string{
	"cmdline", "keys", "kcore", "kmsg", "kpagecgroup", "kpagecount", "kpageflags",
	"sched_debug", "slabinfo", "timer_list", "vmallocinfo",
}

func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break
		}
		if err != nil {
			return err
		}
	}
	// In a VM the agent is root. Elsewhere it is the guest's user already, with capabilities.
	if os.Getuid() == 0 {
		if err := errors.Join(syscall.Setgid(guest.GID), syscall.Setuid(guest.UID)); err != nil {
			return err
		}
	} else {
		header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
		var nothing [2]unix.CapUserData
		_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&nothing)), 0)
		if errno != 0 {
			return errno
		}
	}
	// Not dumpable, so that the command cannot take the launcher's socket to the agent through
	// /proc or ptrace.
	return errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
