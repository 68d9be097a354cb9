package runtimes

import (
	"crypto/sha1" //nolint:gosec // as a mirror's shasum
	"crypto/sha512"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func TestAShasumAloneChecksATool(t *testing.T) {
	r := newPackages(t)
	tarball := r.tarballs["pnpm/-/pnpm-10.2.0.tgz"]
	for _, version := range []string{"10.1.0", "10.2.0"} {
		r.versions[Pnpm][version] = map[string]any{
			"dist":    map[string]string{"shasum": fmt.Sprintf("%x", sha1.Sum(tarball))}, //nolint:gosec // see the import
			"engines": map[string]string{"node": ">=16, <99"},
		}
	}
	for want, problem := range map[ToolWant]string{
		{Name: Pnpm, Versions: "10"}: "<nil>",
		{Name: Pnpm, Versions: "10.2.0", Hash: fmt.Sprintf("sha512.%x", sha512.Sum512(tarball))}: "<nil>",
		{Name: Pnpm, Versions: "10.2.0", Hash: "sha512.00ff"}:                                    "does not have the hash",
		{Name: Pnpm, Versions: "10.1.0"}:                                                         "does not match its checksum",
	} {
		if _, err := r.ensure(t, newCache(t), want, ToolOptions{}); !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("%#v: got %v, want %s", want, err, problem)
		}
	}
}

func TestAToolsTarballMayBeBesideItsRegistry(t *testing.T) {
	r := newPackages(t)
	r.token = "Bearer made-up"
	release := r.versions[Pnpm]["10.2.0"].(map[string]any)
	release["dist"].(map[string]string)["tarball"] = r.URL + "/projects/7/pnpm.tgz"
	r.tarballs["projects/7/pnpm.tgz"], r.versions["npm/pnpm"] = r.tarballs["pnpm/-/pnpm-10.2.0.tgz"], r.versions[Pnpm]
	tool, err := EnsureTool(t.Context(), newCache(t), ToolWant{Name: Pnpm, Versions: "10.2.0"}, ToolOptions{
		Registry: r.URL + "/npm/", Node: "22.20.0",
		Authorization: func(u *url.URL) string { return map[bool]string{true: r.token}[strings.HasPrefix(u.Path, "/npm/")] },
	})
	check(t, err)
	tool.Release()
}
