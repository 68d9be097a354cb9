package helper

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
)

type testGate struct {
	*versionGate
	retired bool
}

func newTestGate(t *testing.T) *testGate {
	t.Helper()
	g := &testGate{}
	program := filepath.Join(t.TempDir(), "fend-helper")
	if err := os.WriteFile(program, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	g.versionGate = newVersionGate(program, func() { g.retired = true })
	return g
}

func (g *testGate) admits(t *testing.T, version string) (leave func()) {
	t.Helper()
	leave, err := g.enter(version)
	if err != nil || g.retired {
		t.Fatalf("version %q got %v, and retired is %v", version, err, g.retired)
	}
	return leave
}

func (g *testGate) retiresFor(t *testing.T, version string) {
	t.Helper()
	if _, err := g.enter(version); !errors.Is(err, errRetiring) || !g.retired {
		t.Fatalf("version %q got %v, and retired is %v", version, err, g.retired)
	}
}

func TestGateRefusesAnotherVersionWhileBusyAndRetiresOnceIdle(t *testing.T) {
	g := newTestGate(t)
	g.admits(t, "")()
	leave := g.admits(t, api.Version)
	if _, err := g.enter("9.9.9"); err == nil || !strings.Contains(err.Error(), "9.9.9") || !strings.Contains(err.Error(), api.Version) {
		t.Errorf("got %v, want both versions named", err)
	}
	g.retireIfIdle()
	g.admits(t, api.Version)()
	leave()
	g.retiresFor(t, "9.9.9")
	g.retiresFor(t, api.Version)
}

func TestGateRetiresForANewBuildOfTheSameVersion(t *testing.T) {
	g := newTestGate(t)
	leave := g.admits(t, api.Version)
	if err := errors.Join(os.WriteFile(g.program+".new", nil, 0o755), os.Rename(g.program+".new", g.program)); err != nil {
		t.Fatal(err)
	}
	g.admits(t, api.Version)()
	leave()
	g.admits(t, "")()
	g.retiresFor(t, api.Version)
}
