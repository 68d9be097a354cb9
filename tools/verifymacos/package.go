package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

var packageSteps = []step{
	{name: "package", limit: 30 * time.Minute, run: checkPackage},
	{name: "app signatures", needs: "package", macOnly: "codesign", run: checkAppSignatures},
	{name: "gatekeeper", needs: "package", macOnly: "Gatekeeper", run: checkGatekeeper},
	{name: "hardened runtime", needs: "package", macOnly: "Fend.app", run: checkApp},
	{name: "npm package", needs: "package", run: checkNpmPackage},
}

func (u *user) dist() string { return filepath.Join(u.root, "dist") }
func (u *user) app() string  { return filepath.Join(u.dist(), "Fend.app") }

// checkPackage runs the scripts of `make package` as the real user, who has Go's modules and any Developer ID.
func checkPackage(ctx context.Context, u *user) (string, error) {
	script := "packaging/macos/package.sh"
	if runtime.GOOS != "darwin" {
		if _, err := exec.LookPath("dpkg-deb"); err != nil {
			return "", skip("the host has no dpkg-deb")
		}
		script = "packaging/linux/package.sh"
	}
	checkout := folder{env: os.Environ()}.with("COMPRESSION=1")
	return "this system's packages and npm's are made", inOrder(
		func() error { return errorOf(checkout.run(ctx, script, u.bin, u.dist())) },
		func() error { return errorOf(checkout.run(ctx, "packaging/npm/package.sh", u.dist())) },
	)
}

// signedRight fails unless, of the programs in dir, fend-vm alone has an entitlement, and the helper has an identity.
func (f folder) signedRight(ctx context.Context, dir string) error {
	for _, name := range []string{"fend-vm", "fend-helper", "fend", "fend-menubar"} {
		entitlements, about, err := f.capture(ctx, "codesign", "--display", "--verbose", "--entitlements", "-", "--xml", filepath.Join(dir, name))
		switch {
		case err != nil && strings.Contains(about, "not signed at all") && (name == "fend" || name == "fend-menubar"):
			// Go signs nothing for an Intel Mac.
		case err != nil:
			return err
		case name == "fend-vm" && !strings.Contains(entitlements, "com.apple.security.virtualization"):
			return errors.New("fend-vm lacks the virtualization entitlement")
		case name != "fend-vm" && strings.Contains(entitlements, "<key>"):
			return fmt.Errorf("%s has an entitlement", name)
		case name == "fend-helper" && !strings.Contains(about, "Info.plist entries="):
			return errors.New("fend-helper has no Info.plist in its signature")
		}
	}
	return nil
}

func checkBuildSignatures(ctx context.Context, u *user) (string, error) {
	return "fend-vm alone has an entitlement, and the helper has its Info.plist", u.signedRight(ctx, u.bin)
}

func checkAppSignatures(ctx context.Context, u *user) (string, error) {
	return "the app verifies, and fend-vm alone has an entitlement", errors.Join(
		errorOf(u.run(ctx, "codesign", "--verify", "--deep", "--strict", u.app())), u.signedRight(ctx, u.app()+"/Contents/MacOS"))
}

func checkGatekeeper(ctx context.Context, u *user) (string, error) {
	if os.Getenv("NOTARY_PROFILE") == "" {
		return "", skip("it takes a notarised app: set SIGN_IDENTITY and NOTARY_PROFILE")
	}
	return "spctl accepts the app", errorOf(u.run(ctx, "spctl", "--assess", u.app()))
}

func checkApp(ctx context.Context, u *user) (string, error) {
	app := u.folder
	app.program = u.app() + "/Contents/MacOS/fend"
	return "the app's own programs boot a VM, and install a package", inOrder(
		func() error { return errorOf(u.fend(ctx, "daemon", "stop")) },
		func() error { return errorOf(app.fend(ctx, "npm", "install", "from-the-app")) },
		func() error { return errorOf(os.Stat(u.path("node_modules/from-the-app/package.json"))) },
	)
}

func checkNpmPackage(ctx context.Context, u *user) (string, error) {
	if _, err := exec.LookPath("npm"); err != nil {
		return "", skip("the host has no npm")
	}
	prefix := filepath.Join(u.root, "global")
	launcher := filepath.Join(prefix, "bin/fend")
	return "it installs and runs, and refuses a helper that was changed", inOrder(
		func() error {
			return errorOf(u.run(ctx, "sh", "-c", `npm install --global --prefix "$0" "$1"/fend-*.tgz`, prefix, u.dist()))
		},
		func() error { return errorOf(u.run(ctx, launcher, "version")) },
		func() error {
			return errorOf(u.run(ctx, "find", prefix, "-name", "fend-helper", "-exec", "sh", "-c", `echo >> "$0"`, "{}", ";"))
		},
		func() error { return u.refuses(ctx, "pinned SHA-256", launcher, "version") },
	)
}
