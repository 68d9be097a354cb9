package upstream

import (
	"context"
	"crypto/x509"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	unreachableRemedy = "if the address is on your local network, allow fend in System Settings > Privacy & Security > Local Network"

	appleKeychain  = "/System/Library/Keychains/SystemRootCertificates.keychain"
	systemKeychain = "/Library/Keychains/System.keychain"
	trustSettings  = "/Library/Trust Settings/Admin.plist"
	networkPrefs   = "/Library/Preferences/SystemConfiguration/preferences.plist"

	// proxyLifetime is for a VPN, which sets a proxy without touching networkPrefs.
	proxyLifetime = time.Minute
	toolTimeout   = 10 * time.Second
)

var lastProxy struct {
	sync.Mutex
	settings    proxySettings
	read, saved time.Time
}

func systemProxy() proxySettings {
	var saved time.Time
	if info, err := os.Stat(networkPrefs); err == nil {
		saved = info.ModTime()
	}
	lastProxy.Lock()
	defer lastProxy.Unlock()
	if !fresh(lastProxy.read, proxyLifetime) || !saved.Equal(lastProxy.saved) {
		lastProxy.read, lastProxy.saved = time.Now(), saved
		if output, err := run("/usr/sbin/scutil", "--proxy"); err == nil {
			lastProxy.settings = parseScutil(string(output))
		} else {
			lastProxy.settings.notice = "cannot read the system's proxy setting: scutil: " + err.Error()
		}
	}
	return lastProxy.settings
}

func hostStore() rootStore {
	return rootStore{
		files: []string{appleKeychain, systemKeychain, trustSettings},
		read:  func() (public, added [][]byte) { return keychainRoots(appleKeychain), keychainRoots(systemKeychain) },
		pool:  x509.SystemCertPool,
	}
}

func keychainRoots(keychain string) [][]byte {
	output, err := run("/usr/bin/security", "find-certificate", "-a", "-p", keychain)
	if err != nil {
		return nil
	}
	return trustedAuthorities(output, nil)
}

func run(program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolTimeout)
	defer cancel()
	return exec.CommandContext(ctx, program, args...).Output()
}
