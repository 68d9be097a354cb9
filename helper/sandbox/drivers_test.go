package sandbox

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm"
)

type fakeDriver struct {
	vmm.Driver
	info   vmm.Info
	usable bool
}

func (d fakeDriver) Info() vmm.Info { return d.info }

func (d fakeDriver) Needs() []vmm.Need {
	return []vmm.Need{{Name: "a nicety", Optional: true}, {Name: "a must", Met: d.usable, Remedy: "mend " + d.info.Name}}
}

func TestChooseNeverGivesLessThanWasAskedFor(t *testing.T) {
	var (
		hardware  = fakeDriver{info: vmm.Info{Name: "vm", VM: true, Accelerated: true}, usable: true}
		emulated  = fakeDriver{info: vmm.Info{Name: "vm", VM: true}, usable: true}
		noVM      = fakeDriver{info: hardware.info}
		process   = fakeDriver{info: vmm.Info{Name: "process", Accelerated: true}, usable: true}
		noProcess = fakeDriver{info: process.info}
	)
	for _, tc := range []struct {
		host                            Drivers
		isolation, want, notice, remedy string
	}{
		{Drivers{hardware, process}, "auto", "vm", "", ""},
		{Drivers{hardware, nil}, "auto", "vm", "", ""},
		{Drivers{emulated, process}, "auto", "process", "shares the host's kernel", ""},
		{Drivers{noVM, process}, "auto", "process", "shares the host's kernel", ""},
		{Drivers{emulated, noProcess}, "auto", "vm", "emulated", ""},
		{Drivers{noVM, noProcess}, "auto", "", "", "mend vm"},
		{Drivers{noVM, nil}, "auto", "", "", "mend vm"},
		{Drivers{hardware, process}, "vm", "vm", "", ""},
		{Drivers{emulated, process}, "vm", "vm", "emulated", ""},
		{Drivers{noVM, process}, "vm", "", "", "mend vm"},
		{Drivers{hardware, process}, "process", "process", "", ""},
		{Drivers{hardware, noProcess}, "process", "", "", "mend process"},
		{Drivers{hardware, nil}, "process", "", "", "--isolation vm"},
	} {
		driver, fact, err := tc.host.Choose(tc.isolation)
		notice := ""
		if fact != nil {
			notice = fact.Message().Text
		}
		switch {
		case (err != nil) != (tc.remedy != "") || !strings.Contains(hint.Of(err), tc.remedy):
			t.Errorf("%+v: got %v, with the remedy %q", tc, err, hint.Of(err))
		case err == nil && (driver.Info().Name != tc.want || (notice == "") != (tc.notice == "") || !strings.Contains(notice, tc.notice)):
			t.Errorf("%+v: got %s, with the notice %q", tc, driver.Info().Name, notice)
		}
	}
}
