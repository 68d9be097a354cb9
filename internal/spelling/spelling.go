// Package spelling finds what a mistyped word was meant to be.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Distance counts the edits from typed, in any letter case, to valid.
func Distance(typed, valid string) int {
	return levenshtein.ComputeDistance(strings.ToLower(typed[:min(len(typed), 64)]), valid)
}
