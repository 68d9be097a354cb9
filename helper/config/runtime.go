package config

import (
	"fmt"
	"slices"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
)

func parsePackage(raw any) (string, error) {
	return fromString(raw, `"jq"`, func(name string) (string, error) {
		if !consistsOf(name, letters[:26]+digits+"+.-") || len(name) > 100 {
			err := fmt.Errorf("%s is not the name of a Debian package", quote(name))
			return "", hint.Wrap(err, `write each name by itself, in lower case and with no version, like ["jq", "chromium"]`)
		}
		return name, nil
	})
}

// RegistryRules returns the rule for the host and port of each URL that has them.
func RegistryRules(urls []string) (rules []netpolicy.Rule) {
	for _, text := range urls {
		if _, rule, err := parseRegistry(text); err == nil && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}
