//go:build linux

package launch

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// forbidden calls reach parts of the kernel that no build or dev server needs.
var forbidden = []uint32{
	// A namespace of its own would give the command capabilities again.
	unix.SYS_UNSHARE, unix.SYS_SETNS,
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
	unix.SYS_OPEN_BY_HANDLE_AT,
	// Keyrings are not namespaced.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
	unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_REBOOT,
}

// opaque calls keep their arguments where a seccomp filter cannot read them. They fail with
// ENOSYS, so that programs fall back on the older calls.
var opaque = []uint32{
	unix.SYS_CLONE3,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
}

// socketFamilies are the allowed ones. The important omission is vsock, which leads to the host.
var socketFamilies = []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

const newNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// Offsets in struct seccomp_data, on little-endian machines.
var (
	loadCall = bpf.LoadAbsolute{Off: 0, Size: 4}
	loadArch = bpf.LoadAbsolute{Off: 4, Size: 4}
)

func loadArgument(n uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: 16 + 8*n, Size: 4} }

var allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}

func refuse(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// when runs body, which must return, if the loaded word passes the test.
func when(test bpf.JumpTest, value uint32, body ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body...)
}

// x32 marks the calls of a second ABI on amd64, which has numbers of its own.
const x32 = 0x40000000

func filter() []bpf.Instruction {
	program := slices.Concat(
		[]bpf.Instruction{loadArch}, when(bpf.JumpNotEqual, auditArch, refuse(unix.ENOSYS)),
		[]bpf.Instruction{loadCall}, when(bpf.JumpGreaterOrEqual, x32, refuse(unix.ENOSYS)),
	)
	for _, call := range forbidden {
		program = append(program, when(bpf.JumpEqual, call, refuse(unix.EPERM))...)
	}
	for _, call := range opaque {
		program = append(program, when(bpf.JumpEqual, call, refuse(unix.ENOSYS))...)
	}
	program = append(program, when(bpf.JumpEqual, unix.SYS_CLONE, slices.Concat([]bpf.Instruction{loadArgument(0)},
		when(bpf.JumpBitsSet, newNamespaces, refuse(unix.EPERM)), []bpf.Instruction{allow})...)...)
	family := []bpf.Instruction{loadArgument(0)}
	for _, allowed := range socketFamilies {
		family = append(family, when(bpf.JumpEqual, allowed, allow)...)
	}
	family = append(family, refuse(unix.EAFNOSUPPORT))
	return slices.Concat(program,
		when(bpf.JumpEqual, unix.SYS_SOCKET, family...), when(bpf.JumpEqual, unix.SYS_SOCKETPAIR, family...),
		[]bpf.Instruction{allow})
}

// addFilter returns the listener, if flags ask for one.
func addFilter(instructions []bpf.Instruction, flags uintptr) (int, error) {
	raw, err := bpf.Assemble(instructions)
	if err != nil {
		return none, err
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return none, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return int(listener), nil
}
