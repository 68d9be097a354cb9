package helper

import (
	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/netpolicy"
)

func parseFlags(start *api.Start) (flags config.Flags, err error) {
	if err := checkWatchMode(start.GetWatch()); err != nil {
		return flags, err
	}
	if start.GetNetwork() != "" {
		if flags.Mode, err = netpolicy.ParseMode(start.GetNetwork()); err != nil {
			return flags, err
		}
	}
	if flags.AllowRead, err = netpolicy.ParsePathRules(start.GetAllowRead()); err != nil {
		return flags, err
	}
	flags.Allow, err = netpolicy.ParseRules(start.GetAllow())
	return flags, err
}
