//go:build linux

package readers

import (
	"encoding/binary"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A Call is a system call that a thread is in, or is about to make.
type Call struct {
	TID, Number int
	Args        [6]uint64
}

// otherReads take their descriptor first, as read does.
var otherReads = []int{unix.SYS_READV, unix.SYS_PREADV2, unix.SYS_SPLICE, unix.SYS_TEE, unix.SYS_VMSPLICE}

// Filter returns a part of a seccomp program. It notifies the listener of the calls that may
// test for input, and lets all others fall through. Each reported call takes microseconds
// longer, so calls that are sure to block are left to [Input.Scan].
//
// If reads is set, it also reports reads of stdin, since a program may try a non-blocking
// pipe only once. Reads of one byte are left out, since a shell's loops would be ten times
// slower.
func Filter(reads bool) (program []bpf.Instruction) {
	// Offsets in struct seccomp_data, on little-endian machines.
	const number, arguments = 0, 16
	type test struct {
		offset uint32
		is     bpf.JumpTest
		value  uint32
	}
	argument := func(n uint32, is bpf.JumpTest, value uint32) test { return test{arguments + 8*n, is, value} }
	notify := func(call int, tests ...test) {
		tests = append([]test{{number, bpf.JumpEqual, uint32(call)}}, tests...)
		for i, t := range tests {
			program = append(program, bpf.LoadAbsolute{Off: t.offset, Size: 4},
				bpf.JumpIf{Cond: t.is, Val: t.value, SkipFalse: uint8(2*(len(tests)-i) - 1)})
		}
		program = append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF})
	}
	ofStdin := argument(0, bpf.JumpEqual, 0)
	if reads {
		notify(unix.SYS_READ, ofStdin, argument(2, bpf.JumpGreaterThan, 1))
		for _, call := range otherReads {
			notify(call, ofStdin)
		}
	}
	notify(unix.SYS_IOCTL, ofStdin, argument(1, bpf.JumpEqual, unix.TIOCINQ))
	notify(unix.SYS_EPOLL_CTL, argument(2, bpf.JumpEqual, 0))
	// Every call but poll passes its timeout by pointer, so the filter can test only whether there is one.
	const longPoll = 1000 // milliseconds
	for _, call := range polls {
		if call == unix.SYS_PPOLL {
			notify(call, argument(1, bpf.JumpNotEqual, 0), argument(2, bpf.JumpNotEqual, 0))
		} else {
			notify(call, argument(1, bpf.JumpNotEqual, 0), argument(2, bpf.JumpLessThan, longPoll))
		}
	}
	for _, call := range selects {
		notify(call, argument(0, bpf.JumpNotEqual, 0), argument(1, bpf.JumpNotEqual, 0), argument(4, bpf.JumpNotEqual, 0))
	}
	return program
}

// Asks returns how much of the input a call that [Filter] reported asks for, or 0.
func (in *Input) Asks(call Call) int {
	// Every poll of a busy server comes here, so bound the descriptors that are looked up in /proc.
	lookups := 16
	return call.asks(func(fd int) bool {
		lookups--
		return (lookups >= 0 || fd == 0) && in.isAt(call.TID, fd)
	})
}

func (c Call) asks(isInput func(fd int) bool) int {
	fd := func(n int) int { return int(int32(c.Args[n])) }
	var watched []int
	switch {
	case c.Number == unix.SYS_READ:
		if isInput(fd(0)) {
			return int(min(c.Args[2], Any))
		}
	case slices.Contains(otherReads, c.Number), c.Number == unix.SYS_IOCTL && uint32(c.Args[1]) == unix.TIOCINQ:
		if isInput(fd(0)) {
			return Any
		}
	case c.Number == unix.SYS_EPOLL_CTL:
		if events := c.memory(c.Args[3], 4); fd(1) != unix.EPOLL_CTL_DEL && len(events) > 0 && events[0]&unix.EPOLLIN != 0 && isInput(fd(2)) {
			return Any
		}
	// After its process was stopped and continued, a poll continues as restart_syscall.
	case slices.Contains(polls, c.Number), c.Number == unix.SYS_RESTART_SYSCALL:
		watched = c.polled()
	case slices.Contains(selects, c.Number):
		watched = c.selected()
	}
	switch i := slices.IndexFunc(watched, isInput); {
	case i < 0:
		return 0
	case watched[i] == 0:
		return Line // If the read that follows asks for more, Filter reports that.
	}
	return Any
}

// maxWatched bounds the descriptors that are read of one call.
const maxWatched = 1 << 16

// polled returns the descriptors in which a poll waits for input.
func (c Call) polled() (fds []int) {
	const size = 8 // of struct pollfd
	for entry := range slices.Chunk(c.memory(c.Args[0], size*min(uint64(uint32(c.Args[1])), maxWatched)), size) {
		if len(entry) == size && binary.LittleEndian.Uint16(entry[4:])&(unix.POLLIN|unix.EPOLLRDNORM) != 0 {
			fds = append(fds, int(int32(binary.LittleEndian.Uint32(entry))))
		}
	}
	return fds
}

// selected returns the descriptors in a select's set for reading.
func (c Call) selected() (fds []int) {
	count := min(uint64(uint32(c.Args[0])), maxWatched)
	set := c.memory(c.Args[1], (count+7)/8)
	for fd := range min(int(count), 8*len(set)) {
		if set[fd/8]&(1<<(fd%8)) != 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}

// memory returns as much as can be read of the thread's memory at address.
func (c Call) memory(address, size uint64) []byte {
	if address == 0 || size == 0 {
		return nil
	}
	data := make([]byte, size)
	n, _ := unix.ProcessVMReadv(c.TID, []unix.Iovec{{Base: &data[0], Len: size}}, []unix.RemoteIovec{{Base: uintptr(address), Len: int(size)}}, 0)
	return data[:max(n, 0)]
}
