package netpolicy

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
)

// A Mode says what happens to a call to a public host that no rule matches. A greater mode
// is stricter. The zero Mode is invalid, and a [Policy] that has it blocks every call.
type Mode uint8

// The modes, from loosest to strictest.
const (
	ModeAllow Mode = iota + 1 // connect, and log blocked calls only
	ModeLog                   // connect
	ModeAsk                   // ask the user
	ModeDeny                  // block
	ModeOff                   // block, whatever the rules say
)

var modeNames = [...]string{ModeAllow: "allow", ModeLog: "log", ModeAsk: "ask", ModeDeny: "deny", ModeOff: "off"}

// ParseMode returns the mode that s names, in any letter case. "on" means [ModeLog].
func ParseMode(s string) (Mode, error) {
	name := strings.ToLower(strings.TrimSpace(s))
	if name == "on" {
		return ModeLog, nil
	}
	for m := ModeAllow; m <= ModeOff; m++ {
		if name == modeNames[m] {
			return m, nil
		}
	}
	return 0, hint.Wrap(fmt.Errorf("unknown network mode %s", quote(s)), "use allow, log, ask, deny or off")
}

func (m Mode) String() string {
	if !m.valid() {
		return "unset"
	}
	return modeNames[m]
}

func (m Mode) valid() bool { return ModeAllow <= m && m <= ModeOff }
