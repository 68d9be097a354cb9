package upstream

import (
	"context"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/privacy"
)

var unreachableRemedy = "if the address is on your local network, " + privacy.Remedy("Local Network")

const (
	systemKeychain = "/Library/Keychains/System.keychain"
	trustSettings  = "/Library/Trust Settings/Admin.plist"
	networkPrefs   = "/Library/Preferences/SystemConfiguration/preferences.plist"

	// proxyLifetime is how long the proxy settings are cached. A VPN can change them without
	// touching networkPrefs.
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
			lastProxy.settings.notice = facts.SystemProxyUnreadable{Cause: err.Error()}
		}
	}
	return lastProxy.settings
}

// hostStore returns only the roots that an administrator added. The guest image supplies the
// public roots, because Apple's carry restrictions that PEM cannot express.
func hostStore() rootStore {
	return rootStore{
		files: []string{systemKeychain, trustSettings},
		read:  func() (public, added [][]byte) { return nil, administratorsRoots() },
		pool:  x509.SystemCertPool,
	}
}

func administratorsRoots() [][]byte {
	dir, err := os.MkdirTemp("", "fend-trust-")
	if err != nil {
		return nil
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only a temporary folder
	exported := filepath.Join(dir, "settings.plist")
	if _, err := run("/usr/bin/security", "trust-settings-export", "-d", exported); err != nil {
		return nil // as on most Macs, which have none
	}
	settings, _ := os.ReadFile(exported) // without either, nothing is trusted
	keychain, _ := run("/usr/bin/security", "find-certificate", "-a", "-p", systemKeychain)
	return trustedByAdministrator(keychain, settings)
}

func run(program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolTimeout)
	defer cancel()
	return exec.CommandContext(ctx, program, args...).Output()
}
