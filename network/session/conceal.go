package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/network/calllog"
)

// minConcealed is the length of the shortest value to conceal. Shorter ones, such as "test"
// and "true", occur in many ordinary names.
const minConcealed = 8

// concealedValues are the values that must not appear in the log, in lower case and longest first.
type concealedValues []string

// Conceal masks values in the command's rows of the log. The command could otherwise write
// them there as part of a host name, a process name or a refused path. Call it before the
// command starts.
func (s *Session) Conceal(values []string) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	for _, value := range values {
		if len(value) >= minConcealed {
			s.concealed = append(s.concealed, strings.ToLower(value))
		}
	}
	slices.SortFunc(s.concealed, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func (c concealedValues) mask(row *calllog.Call) {
	for _, value := range c {
		// A value that is the host's own domain stays visible, or the log would hide where the
		// command connects.
		if !strings.Contains(value, ".") || !strings.HasSuffix("."+row.Host, "."+value) {
			row.Host, row.Rule = masked(row.Host, value), masked(row.Rule, value)
		}
		row.Process, row.Package = masked(row.Process, value), masked(row.Package, value)
	}
}

func masked(text, value string) string {
	if lower := strings.ToLower(text); strings.Contains(lower, value) {
		return strings.ReplaceAll(lower, value, "***")
	}
	return text
}
