package upstream

import (
	"crypto/sha1"
	"fmt"
	"slices"

	"howett.net/plist"
)

// tlsPolicy is the object identifier of Apple's policy for TLS, 1.2.840.113635.100.1.3.
const tlsPolicy = "\x2a\x86\x48\x86\xf7\x63\x64\x01\x03"

// The values of SecTrustSettingsResult.
const (
	trustRoot = 1 + iota
	trustAsRoot
	distrust
)

// A trustRule is one of a certificate's trust settings on macOS.
type trustRule struct {
	// Policy, Host and Program each narrow the rule, if set.
	Policy  []byte `plist:"kSecTrustSettingsPolicy"`
	Host    any    `plist:"kSecTrustSettingsPolicyString"`
	Program any    `plist:"kSecTrustSettingsApplication"`
	// Result is trustRoot if it is absent.
	Result *int `plist:"kSecTrustSettingsResult"`
}

// trustedByAdministrator returns those certificates of a keychain, given as PEM, that
// settings trust for every server. settings is what `security trust-settings-export` writes.
func trustedByAdministrator(keychain, settings []byte) [][]byte {
	var exported struct {
		// List is by each certificate's SHA-1.
		List map[string]struct {
			Rules []trustRule `plist:"trustSettings"`
		} `plist:"trustList"`
	}
	if _, err := plist.Unmarshal(settings, &exported); err != nil {
		return nil
	}
	return slices.DeleteFunc(certificates(keychain), func(der []byte) bool {
		entry, listed := exported.List[fmt.Sprintf("%X", sha1.Sum(der))]
		return !listed || !trustsServers(entry.Rules)
	})
}

// trustsServers reports whether rules trust a certificate for every TLS server. An empty
// list means full trust, as it does to macOS.
func trustsServers(rules []trustRule) bool {
	trusted := len(rules) == 0
	for _, rule := range rules {
		switch {
		case len(rule.Policy) > 0 && string(rule.Policy) != tlsPolicy, rule.Host != nil, rule.Program != nil:
		case rule.Result == nil, *rule.Result == trustRoot, *rule.Result == trustAsRoot:
			trusted = true
		case *rule.Result == distrust:
			return false
		}
	}
	return trusted
}
