package policy

import (
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/session"
)

// The API's words for a verdict.
const (
	Allowed = "allowed"
	Blocked = "blocked"
	Ask     = "ask"
)

// VerdictWord returns the API's word for a call's verdict.
func VerdictWord(blocked bool) string {
	if blocked {
		return Blocked
	}
	return Allowed
}

// Unblock returns the change that would let a blocked call through. off is used if mode off blocked it.
func Unblock(d session.Decision, off facts.ModeSource) facts.Unblock {
	u := facts.Unblock{Allow: d.Allow, Remove: d.Remove}
	if d.ModeOff {
		u.Off = off
	}
	return u
}

// OffSource returns where the mode was set. The result matters only if the mode is off.
func OffSource(cfg *config.Config, flags config.Flags, install bool) facts.ModeSource {
	switch {
	case flags.Mode == netpolicy.ModeOff:
		return facts.ModeFromFlag
	case install && cfg.Network.Mode != netpolicy.ModeOff:
		return facts.ModeFromInstallSetting
	}
	return facts.ModeFromProject
}

// DenyFile returns the file that holds a deny rule. It is empty for any other rule, and for one that `fend net` set.
func DenyFile(cfg *config.Config, rule string) string {
	for _, denied := range cfg.Network.Deny {
		if denied.Layer != config.LayerSettings && denied.String() == rule {
			return denied.Layer.String()
		}
	}
	return ""
}
