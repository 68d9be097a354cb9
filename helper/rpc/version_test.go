package rpc

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
)

type testCheck struct {
	*VersionCheck
	retired bool
}

func newTestCheck(t *testing.T) *testCheck {
	t.Helper()
	v := &testCheck{}
	program := filepath.Join(t.TempDir(), "fend-helper")
	if err := os.WriteFile(program, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	v.VersionCheck = NewVersionCheck(program, func() { v.retired = true })
	return v
}

func (v *testCheck) admits(t *testing.T, version string) (leave func()) {
	t.Helper()
	leave, err := v.enter(version)
	if err != nil || v.retired {
		t.Fatalf("version %q got %v, and retired is %v", version, err, v.retired)
	}
	return leave
}

func (v *testCheck) retiresFor(t *testing.T, version string) {
	t.Helper()
	if _, err := v.enter(version); !errors.Is(err, errRetiring) || !v.retired {
		t.Fatalf("version %q got %v, and retired is %v", version, err, v.retired)
	}
}

func TestVersionCheckRefusesAnotherVersionWhileBusyAndRetiresOnceIdle(t *testing.T) {
	v := newTestCheck(t)
	v.admits(t, "")()
	leave := v.admits(t, api.Version)
	if _, err := v.enter("9.9.9"); err == nil || !strings.Contains(err.Error(), "9.9.9") || !strings.Contains(err.Error(), api.Version) {
		t.Errorf("got %v, want both versions named", err)
	}
	v.RetireIfIdle()
	v.admits(t, api.Version)()
	leave()
	v.retiresFor(t, "9.9.9")
	v.retiresFor(t, api.Version)
}

func TestVersionCheckRetiresForANewBuildOfTheSameVersion(t *testing.T) {
	v := newTestCheck(t)
	leave := v.admits(t, api.Version)
	if err := errors.Join(os.WriteFile(v.program+".new", nil, 0o755), os.Rename(v.program+".new", v.program)); err != nil {
		t.Fatal(err)
	}
	v.admits(t, api.Version)()
	leave()
	v.admits(t, "")()
	v.retiresFor(t, api.Version)
}
