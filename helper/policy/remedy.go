package policy

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/netpolicy"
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

// Remedy returns the command that lets a blocked call through, if one does.
func Remedy(allow, remove, reason string, offRemedy string) string {
	off := netpolicy.Reason{Kind: netpolicy.ByMode, Mode: netpolicy.ModeOff}.String()
	switch {
	case remove != "":
		return "fend net remove " + shellWord(remove)
	case allow != "":
		return "fend net allow " + shellWord(allow)
	case reason == off:
		return offRemedy
	}
	return ""
}

// OffRemedy returns what undoes mode off, depending on what set it.
func OffRemedy(cfg *config.Config, flags config.Flags, install bool) string {
	switch {
	case flags.Mode == netpolicy.ModeOff:
		return "leave out --network off"
	case install && cfg.Network.Mode != netpolicy.ModeOff:
		return "put --network ask before the command, or change network.install"
	}
	return "fend net mode ask"
}

// Removal says how to be rid of a deny rule that a file holds. It is empty for any other rule.
func Removal(cfg *config.Config, rule string) string {
	for _, denied := range cfg.Network.Deny {
		if denied.Layer != config.LayerSettings && denied.String() == rule {
			return fmt.Sprintf("delete the deny rule %s from %s", rule, denied.Layer)
		}
	}
	return ""
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
