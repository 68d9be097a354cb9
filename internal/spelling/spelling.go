// Package spelling finds what a mistyped word was meant to be.
package spelling

import "strings"

// Distance counts the edits from typed, in any letter case, to valid.
func Distance(typed, valid string) int {
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	row := make([]int, len(valid)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(typed) {
		diagonal := row[0]
		row[0]++
		for j := range len(valid) {
			if typed[i] != valid[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(valid)]
}
