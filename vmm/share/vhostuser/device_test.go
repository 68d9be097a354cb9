//go:build linux

package vhostuser

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// The layout of the guest's memory, whose addresses start at 0.
const (
	ramSize     = 1 << 20
	qemuAddress = 0x7f0000000000
	queueSize   = 4
	// The rings start close to where their indices wrap around.
	firstIndex = 1<<16 - queueSize

	availableAt = 0x100
	usedAt      = 0x200
	indirectAt  = 0x300
	requestAt   = 0x400
	replyAt     = 0x500
)

// A frontEnd simulates QEMU and its guest, against a device that upper-cases requests.
type frontEnd struct {
	t          *testing.T
	conn       *net.UnixConn
	ram        []byte
	kick, call *os.File
	served     chan error
	offered    uint16
}

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFrontEnd(t *testing.T) *frontEnd {
	var conns [2]*net.UnixConn
	for i, fd := range check(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)) {
		file := os.NewFile(uintptr(fd), "socket")
		conns[i] = check(net.FileConn(file)).(*net.UnixConn)
		file.Close()
	}
	f := &frontEnd{t: t, conn: conns[0], served: make(chan error, 1), offered: firstIndex}
	go func() {
		f.served <- Serve(conns[1], 1, func(in, out [][]byte) int { return copy(out[0], bytes.ToUpper(bytes.Join(in, nil))) })
	}()

	ram := check(unix.MemfdCreate("ram", unix.MFD_CLOEXEC))
	check(0, unix.Ftruncate(ram, ramSize))
	f.ram = check(unix.Mmap(ram, 0, ramSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	kick, call := check(unix.Eventfd(0, unix.EFD_NONBLOCK)), check(unix.Eventfd(0, unix.EFD_NONBLOCK))
	f.kick, f.call = os.NewFile(uintptr(kick), "kick"), os.NewFile(uintptr(call), "call")
	t.Cleanup(func() {
		for _, c := range []io.Closer{conns[0], conns[1], f.kick, f.call, os.NewFile(uintptr(ram), "ram")} {
			c.Close()
		}
	})

	head(f.ram[availableAt:]).Store(firstIndex << 16)
	head(f.ram[usedAt:]).Store(firstIndex << 16)
	f.send(setVringBase, nil, firstIndex<<32)
	f.send(setMemTable, unix.UnixRights(ram), 1, 0, ramSize, qemuAddress, 0)
	f.send(setVringNum, nil, queueSize<<32)
	f.send(setVringAddr, nil, 0, qemuAddress, qemuAddress+usedAt, qemuAddress+availableAt, 0)
	f.send(setVringCall, unix.UnixRights(call), 0)
	f.send(setVringKick, unix.UnixRights(kick), 0)
	return f
}

func (f *frontEnd) send(request uint32, rights []byte, words ...uint64) {
	b := le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, request), 1), uint32(8*len(words)))
	for _, word := range words {
		b = le.AppendUint64(b, word)
	}
	if _, _, err := f.conn.WriteMsgUnix(b, rights, nil); err != nil {
		f.t.Fatal(err)
	}
}

type descriptor struct {
	address     uint64
	size        uint32
	flags, next uint16
}

func (f *frontEnd) describe(table int, chain ...descriptor) {
	for i, d := range chain {
		b := f.ram[table+i*descriptorSize:][:0]
		le.AppendUint16(le.AppendUint16(le.AppendUint32(le.AppendUint64(b, d.address), d.size), d.flags), d.next)
	}
}

// offer makes the chain that starts at descriptor 0 available.
func (f *frontEnd) offer() {
	f.offered++
	head(f.ram[availableAt:]).Store(uint32(f.offered) << 16)
	check(f.kick.Write(le.AppendUint64(nil, 1)))
}

func TestRequestsAreAnsweredUntilTheRingStops(t *testing.T) {
	f := newFrontEnd(t)
	chain := []descriptor{{requestAt, 2, flagNext, 1}, {requestAt + 2, 3, flagNext, 2}, {replyAt, 16, flagWrite, 0}}
	f.describe(indirectAt, chain...)
	const requests = 3 * queueSize
	for i := range requests {
		if f.describe(0, chain...); i%2 == 1 {
			f.describe(0, descriptor{indirectAt, 3 * descriptorSize, flagIndirect, 0})
		}
		copy(f.ram[requestAt:], "hello")
		clear(f.ram[replyAt:][:16])
		for f.offer(); uint16(head(f.ram[usedAt:]).Load()>>16) != f.offered; {
			check(f.call.Read(make([]byte, 8)))
		}
		written := le.Uint32(f.ram[usedAt+8+8*(i%queueSize):])
		if got := string(f.ram[replyAt:][:written]); got != "HELLO" {
			t.Fatalf("reply %d is %q", i, got)
		}
	}

	f.send(getVringBase, nil, 0)
	reply := make([]byte, headerSize+8)
	check(io.ReadFull(f.conn, reply))
	if got := le.Uint32(reply[headerSize+4:]); got != uint32(f.offered) {
		t.Errorf("the ring stopped at %d, want %d", got, f.offered)
	}
	f.conn.Close()
	if err := <-f.served; err != nil {
		t.Errorf("hanging up gives %v", err)
	}
}

func TestMalformedChainEndsTheDevice(t *testing.T) {
	for _, c := range []struct {
		want  string
		first descriptor
	}{
		{"too long", descriptor{requestAt, 1, flagNext, 0}},
		{"too long", descriptor{0, descriptorSize, flagIndirect, 0}},
		{"too large", descriptor{0, ramSize, flagNext, 0}},
		{"outside its table", descriptor{requestAt, 1, flagNext, queueSize}},
		{"outside its table", descriptor{indirectAt, 0, flagIndirect, 0}},
		{"outside the guest's memory", descriptor{ramSize - 1, 2, 0, 0}},
		{"outside the guest's memory", descriptor{1<<64 - 1, 2, flagWrite, 0}},
	} {
		f := newFrontEnd(t)
		f.describe(0, c.first)
		f.offer()
		if err := <-f.served; err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v, want %q", c.first, err, c.want)
		}
	}
}

func TestRingMustLieInsideTheGuestsMemory(t *testing.T) {
	f := newFrontEnd(t)
	f.send(setVringAddr, nil, 0, qemuAddress, qemuAddress+ramSize-8, qemuAddress+availableAt, 0)
	if err := <-f.served; err == nil || !strings.Contains(err.Error(), "outside the guest's memory") {
		t.Errorf("got %v", err)
	}
}
