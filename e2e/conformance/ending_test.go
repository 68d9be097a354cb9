package conformance

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/vmm"
)

func TestKilledMachineSaysWhyItEnded(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver vmm.Driver, spec vmm.Spec) {
		machine := start(t, driver, spec)
		left := watchLeftovers(t, spec)
		select {
		case <-machine.Done():
			t.Fatal("done from the start")
		default:
		}
		check(t, syscall.Kill(machine.PID(), syscall.SIGKILL))
		select {
		case <-machine.Done():
		case <-harness.Context(t).Done():
		}
		expectEnded(t, machine)
		if err := machine.Err(); err == nil || !strings.Contains(err.Error(), "killed") {
			t.Errorf("Err is %v, want it to name the signal", err)
		}
		left.expectNone(t)
	})
}

func TestMachineEndsWithItsParent(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver vmm.Driver, spec vmm.Spec) {
		driverName := path.Base(t.Name())
		for name, paused := range map[string]bool{"starting": false, "paused": true} {
			t.Run(name, func(t *testing.T) {
				bin, _ := folders()
				spec := withOwnFolders(t, driver, spec)
				order, err := json.Marshal(parentOrder{Bin: bin, Driver: driverName, Spec: spec, Paused: paused})
				check(t, err)
				self, err := os.Executable()
				check(t, err)
				parent := exec.CommandContext(harness.Context(t), self)
				parent.Env, parent.Stderr = append(os.Environ(), parentVariable+"="+string(order)), os.Stderr
				_, inErr := parent.StdinPipe()
				out, outErr := parent.StdoutPipe()
				check(t, inErr, outErr, parent.Start())
				_, err = bufio.NewReader(out).ReadString('\n')
				check(t, err)

				left := watchLeftovers(t, spec)
				if len(left.pids) < 2 {
					t.Fatalf("found only the processes %v", left.pids)
				}
				check(t, parent.Process.Kill())
				_ = parent.Wait() // it was killed
				harness.Eventually(t, "the machine has ended", func() bool { return len(left.alive(t)) == 0 })
				left.expectNone(t)
			})
		}
	})
}

const parentVariable = "FEND_CONFORMANCE_PARENT"

type parentOrder struct {
	Bin, Driver string
	Spec        vmm.Spec
	Paused      bool
}

// beParentIfAsked makes this process one that starts a machine, says so, and waits to be killed.
func beParentIfAsked() {
	var order parentOrder
	if json.Unmarshal([]byte(os.Getenv(parentVariable)), &order) != nil {
		return
	}
	ctx := context.Background()
	machine, err := hostDrivers(order.Bin)[order.Driver].Start(ctx, order.Spec)
	if err == nil && order.Paused {
		if _, err = control.Connect(ctx, machine.Control()); err == nil {
			err = machine.Pause(ctx)
		} else {
			machine.Stop()
			err = fmt.Errorf("%w: %w\n%s", err, machine.Err(), machine.Console())
		}
	}
	if err == nil {
		fmt.Println("up")
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	fmt.Fprintln(os.Stderr, "the parent was not killed:", err)
	os.Exit(1)
}

func expectEnded(t *testing.T, machine vmm.Machine) {
	t.Helper()
	select {
	case <-machine.Done():
	default:
		t.Fatal("Done is not closed")
	}
	machine.Stop()
	_, controlErr := machine.Control().Read(make([]byte, 1))
	_, framesErr := machine.Frames().Read(make([]byte, 1<<17))
	if resumeErr := machine.Resume(t.Context()); controlErr == nil || framesErr == nil || resumeErr == nil {
		t.Errorf("after the end, the control stream gives %v, the frames %v, and Resume %v", controlErr, framesErr, resumeErr)
	}
}

// leftovers are what a machine could leave behind.
type leftovers struct {
	pids []int
	spec vmm.Spec
}

// watchLeftovers notes every process below this one.
func watchLeftovers(t *testing.T, spec vmm.Spec) leftovers {
	t.Helper()
	parents := processes(t)
	family := []int{os.Getpid()}
	for i := 0; i < len(family); i++ {
		for pid, parent := range parents {
			if parent == family[i] {
				family = append(family, pid)
			}
		}
	}
	if len(family) == 1 {
		t.Fatal("the machine has no process")
	}
	return leftovers{family[1:], spec}
}

func (l leftovers) alive(t *testing.T) []int {
	t.Helper()
	parents := processes(t)
	return slices.DeleteFunc(slices.Clone(l.pids), func(pid int) bool { return parents[pid] == 0 })
}

func (l leftovers) expectNone(t *testing.T) {
	t.Helper()
	mounts, err := exec.Command("mount").Output()
	check(t, err)
	if alive := l.alive(t); len(alive) > 0 {
		t.Errorf("the processes %v are left", alive)
	}
	for _, path := range []string{l.spec.Workspace, l.spec.Data, l.spec.Root} {
		if strings.Contains(string(mounts), path) {
			t.Errorf("%s is left mounted", path)
		}
	}
}

// processes maps each living process to its parent.
func processes(t *testing.T) map[int]int {
	t.Helper()
	ps := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=")
	table, err := ps.Output()
	check(t, err)
	parents := map[int]int{}
	for line := range strings.Lines(string(table)) {
		var pid, parent int
		var state string
		_, err := fmt.Sscan(line, &pid, &parent, &state)
		check(t, err)
		if state[0] != 'Z' && pid != ps.Process.Pid {
			parents[pid] = parent
		}
	}
	return parents
}

func openFiles(t *testing.T) int {
	t.Helper()
	dir, err := os.Open("/dev/fd")
	check(t, err)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	check(t, err)
	return len(names)
}
