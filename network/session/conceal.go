package session

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/network/calllog"
)

// minConcealed leaves alone such values as "test" and "true", which are part of many a name.
const minConcealed = 8

// concealed holds values that no row may show: in lower case, longest first.
type concealed []string

// Conceal keeps values out of the command's rows, where it could put them as part
// of a host's name, a label or a refused path. Call it before the command starts.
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

func (c concealed) mask(row *calllog.Call) {
	for _, value := range c {
		// A variable that names a server or a domain must not hide where the command connects.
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
