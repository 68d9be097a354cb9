package lockfile

import (
	"fmt"
	"testing"
)

func TestOneNameInTwoEcosystemsIsTwoPackages(t *testing.T) {
	npm, python := Package{Name: "six", Version: "1.0.0"}, Package{Name: "six", Version: "1.0.0", Ecosystem: PyPI}
	got := Distinct([]Package{python, {Name: "zod", Version: "3.0.0"}, npm, python})
	if want := "[six@1.0.0 zod@3.0.0 six==1.0.0]"; fmt.Sprint(got) != want {
		t.Errorf("Distinct = %v, want %s", got, want)
	}
	if npm.Ecosystem.OSV() != "npm" || python.Ecosystem.OSV() != "PyPI" {
		t.Errorf("OSV's names are %s and %s", npm.Ecosystem.OSV(), python.Ecosystem.OSV())
	}
}

func TestNormalizePyPI(t *testing.T) {
	for _, name := range []string{"friendly-bard", "Friendly-Bard", "friendly.bard", "friendly_bard", "friendly--bard", "FrIeNdLy-._.-bArD"} {
		if got := NormalizePyPI(name); got != "friendly-bard" {
			t.Errorf("NormalizePyPI(%q) = %q", name, got)
		}
	}
}
