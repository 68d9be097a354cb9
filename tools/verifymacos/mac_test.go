package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withStandIns returns a user whose programs are shell scripts, fend among them.
func withStandIns(t *testing.T, scripts map[string]string) *user {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return &user{root: dir, bin: dir, folder: folder{dir: dir, program: dir + "/fend", env: os.Environ()}}
}

func expect(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestSignaturesAreJudged(t *testing.T) {
	const (
		entitled = `echo '<key>com.apple.security.virtualization</key><true/>'`
		vm       = `*/fend-vm) ` + entitled + `;; `
		helper   = `*/fend-helper) echo 'Info.plist entries=9' >&2;; `
	)
	for cases, want := range map[string]string{
		vm + helper: "<nil>",
		vm + helper + `*) echo 'code object is not signed at all' >&2; exit 1;;`: "<nil>",
		helper: "lacks the virtualization entitlement",
		vm + `*/fend-helper) echo 'Info.plist=not bound' >&2;;`: "no Info.plist",
		vm + helper + `*/fend) ` + entitled + `;;`:              "fend has an entitlement",
		`*) echo 'invalid signature' >&2; exit 1;;`:             "invalid signature",
	} {
		u := withStandIns(t, map[string]string{"codesign": `for last; do :; done; case $last in ` + cases + ` esac`})
		expect(t, errorOf(checkBuildSignatures(t.Context(), u)), want)
	}
}

func TestDescriptorsAreHeldToAQuarterOfTheSystems(t *testing.T) {
	for busy, want := range map[int]string{12_000: "<nil>", 20_000: "more than its quarter: 5000 open before, 20000 after"} {
		u := withStandIns(t, map[string]string{
			"fend":   fmt.Sprintf(`if [ $1 = stop ]; then echo 5000; else echo %d; fi > open`, busy),
			"sysctl": `if [ $2 = kern.maxfiles ]; then echo 30720; else cat open; fi`,
		})
		expect(t, errorOf(checkDescriptors(t.Context(), u)), want)
	}
}

func TestACopyDoesNotPassForAClone(t *testing.T) {
	for flags, want := range map[string]string{"-p": "<nil>", "": "copied, and not cloned"} {
		u := withStandIns(t, map[string]string{
			"ditto": `cp "$2" "$3"`,
			"fend":  `if [ $1 = rm ]; then mkdir state; cp ` + flags + ` $2 $3 state; "$@"; else cp state/* .; fi`,
		})
		expect(t, errorOf(checkClones(t.Context(), u)), want)
	}
}

func TestTheKeychainsItemIsRemovedAfterAFailure(t *testing.T) {
	u := withStandIns(t, map[string]string{"fend": `case "$1 $2" in 'secret set') cat > item;; 'secret rm') rm item;; --allow*) cat item;; esac`})
	var err error
	if u.mocks, err = startMocks(); err != nil {
		t.Fatal(err)
	}
	defer u.mocks.Close()
	expect(t, errorOf(checkKeychain(t.Context(), u)), "the sandbox has the real token")
	if u.exists("item") {
		t.Error("the item is left")
	}
}

func TestAHelperThatLaunchdDoesNotRunFailsAndIsUnregistered(t *testing.T) {
	u := withStandIns(t, map[string]string{
		"cp":        `mkdir first; ln -s ../fend first/fend`,
		"launchctl": `case $2 in */dev.fend.helper-ab12) [ -e home ] && printf '\tstate = running\n\tpid = 8\n';; esac`,
		"fend": `case "$1 $2" in
			'daemon install') mkdir -p home/Library/LaunchAgents; : > home/Library/LaunchAgents/dev.fend.helper-ab12.plist;;
			'daemon uninstall') rm -r home;;
			status*) echo '{"helper": {"pid": 7}}';;
			esac`,
	})
	_, err := checkLaunchd(t.Context(), u)
	if fmt.Sprint(err) != "the helper is process 7, and launchd's is 8" || u.exists("home") {
		t.Errorf("got %v, and registered is %v", err, u.exists("home"))
	}
}
