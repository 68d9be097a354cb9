package sandbox

import (
	"testing"

	"github.com/fend-dev/fend/vmm"
)

func TestOnlyRunningVMsShareTheDescriptors(t *testing.T) {
	var m Manager
	for project, vm := range map[string]bool{"one": true, "two": true, "three": true, "process": false} {
		m.sandbox(project).instance = &instance{info: vmm.Info{VM: vm}, ended: make(chan struct{})}
	}
	m.sandbox("stopped")
	all := m.runningVMs()
	m.sandbox("one").state = statePaused
	close(m.sandbox("two").instance.ended)
	if left := m.runningVMs(); all != 3 || left != 1 {
		t.Errorf("%d run, and after a pause and an end %d", all, left)
	}
}
