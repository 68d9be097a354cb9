package policy

import (
	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
)

// ParseFlags reads a command's network flags.
func ParseFlags(start *api.Start) (flags config.Flags, err error) {
	if start.GetNetwork() != "" {
		if flags.Mode, err = netpolicy.ParseMode(start.GetNetwork()); err != nil {
			return flags, err
		}
	}
	if flags.AllowRead, err = netpolicy.ParsePathRules(start.GetAllowRead()); err != nil {
		return flags, err
	}
	flags.Allow, err = parseAllowRules(start.GetAllow(), "--allow-read")
	return flags, err
}

// parseAllowRules parses allow rules. If one has a path, the error suggests readOnlyFlag, the only
// kind of rule that takes a path.
func parseAllowRules(texts []string, readOnlyFlag string) ([]netpolicy.Rule, error) {
	for _, text := range texts {
		_, err := netpolicy.ParseRule(text)
		if read, _ := netpolicy.ParsePathRule(text); err != nil && read.HasPath() {
			return nil, hint.Wrap(err, "%s To allow only downloads from that path, use %s", hint.Of(err), readOnlyFlag)
		}
	}
	return netpolicy.ParseRules(texts)
}
