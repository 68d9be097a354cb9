package gitrepo

import (
	"bytes"
	"strconv"
	"strings"
)

// Staged returns what the index has for each of the paths that is tracked. catFile returns what
// `git cat-file --batch` prints for the names, and is not called if no path can be tracked.
// Unlike [Matches], this does not verify the answer.
func Staged(paths []string, catFile func(names []string) ([]byte, error)) map[string][]byte {
	const inIndex = ":0:"
	var names []string
	for _, rel := range paths {
		if canBeTracked(rel) && !strings.ContainsAny(rel, "\r\n\x00") {
			names = append(names, inIndex+rel)
		}
	}
	if len(names) == 0 {
		return nil
	}
	output, err := catFile(names)
	if err != nil {
		return nil
	}
	staged := map[string][]byte{}
	for _, name := range names {
		var header []byte
		header, output, _ = bytes.Cut(output, []byte("\n"))
		_, count, _ := strings.Cut(string(header), " blob ")
		// The header is "NAME missing" for a path that is not tracked.
		if size, err := strconv.Atoi(count); err == nil && size >= 0 && size < len(output) {
			staged[name[len(inIndex):]], output = output[:size], output[size+1:]
		}
	}
	return staged
}
