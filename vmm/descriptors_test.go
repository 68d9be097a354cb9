package vmm

import "testing"

func TestRunningVMsShareHalfOfTheSystemsDescriptors(t *testing.T) {
	for running, want := range map[int]int{0: 10_240, 1: 10_240, 2: 7680, 3: 5120, 10: 1536} {
		if got := (Descriptors{Process: 10_240, System: 30_720}).PerVM(running); got != want {
			t.Errorf("%d VMs get %d each, want %d", running, got, want)
		}
	}
	if got := (Descriptors{}).PerVM(1); got != 0 {
		t.Errorf("a host with no limit gives %d", got)
	}
}
