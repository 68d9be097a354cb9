//go:build linux

package readers

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// The test stands for the agent, and each cat has a pipe of its own.
func TestAChildOfTheAgentIsNoReader(t *testing.T) {
	start := func(script string) (*Input, int) {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdin = reader
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			writer.Close()
			reader.Close()
			_ = cmd.Wait()
		})
		in, err := NewInput(int(reader.Fd()), cmd.Process.Pid)
		if err != nil {
			t.Fatal(err)
		}
		return in, cmd.Process.Pid
	}
	grandchild, _ := start("cat; true")
	child, pid := start("exec cat")
	isBlocked := func() bool {
		call, err := blockedCall(pid, pid)
		return err == nil && child.Asks(call) > 0
	}
	for grandchild.Scan(os.Getuid()) == 0 || !isBlocked() {
		time.Sleep(time.Millisecond)
	}
	if size := child.Scan(os.Getuid()); size != 0 {
		t.Errorf("the child asks for %d bytes", size)
	}
}
