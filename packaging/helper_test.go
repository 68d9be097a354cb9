package packaging

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheHelperHasAnIdentityAndTheAppsReasons(t *testing.T) {
	own := readPlist(t, "../cmd/fend-helper/Info.plist")
	for key, want := range readPlist(t, "../Info.plist") {
		if (strings.HasSuffix(key, "UsageDescription") || key == "CFBundleName") && own[key] != want {
			t.Errorf("%s is %v, want %v", key, own[key], want)
		}
	}
	signedAs := "--identifier " + own["CFBundleIdentifier"].(string) + " "
	contains(t, read(t, "macos/package.sh"), signedAs)

	read(t, "../Makefile") // so that a change to it runs the test again
	out, err := exec.CommandContext(t.Context(), "make", "-n", "-C", "..", "HOST_OS=darwin", "test").CombinedOutput()
	check(t, err)
	beforeTests, _, _ := strings.Cut(string(out), "go test")
	for _, want := range []string{"-sectcreate,__TEXT,__info_plist,cmd/fend-helper/Info.plist", signedAs + "bin/fend-helper", "bin/fend-vm ."} {
		contains(t, beforeTests, want)
	}
}
