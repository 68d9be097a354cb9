// Package hostonly notices when a command has called a program that only a host
// can have, such as docker, and says what to do.
//
// A [Scanner] looks for "not found" errors in the command's output. A stub of the program in the
// sandbox would be simpler, but would mislead scripts that test for the program and manage without it.
package hostonly

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var kinds = []struct{ programs, remedy string }{
	{
		"docker docker-compose podman podman-compose nerdctl colima",
		"run it on the host, and reach a container's port after `fend net allow localhost:PORT`",
	},
	{"sudo brew apt apt-get", "list Debian's packages under runtime.packages in .fend.toml"},
}

// Advice returns the line for a program that the sandbox lacks, or nothing if it is not one of these.
func Advice(program string) string {
	for _, kind := range kinds {
		if slices.Contains(strings.Fields(kind.programs), program) {
			return fmt.Sprintf("the sandbox has no %s: %s", program, kind.remedy)
		}
	}
	return ""
}

// markers are searched for first, so that the slower errorPatterns run on almost no output.
var markers = [][]byte{[]byte("not found"), []byte("ENOENT"), []byte("No such file")}

// errorPatterns matches how shells, make, env, Node and Python report a missing program or a missing
// docker socket.
var errorPatterns = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`: ([a-z-]+): (?:command )?not found|(?:env|make(?:\[\d+\])?): ['‘]?([a-z-]+)['’]?: No such file` +
		`|spawn(?:Sync)? ([a-z-]+) ENOENT|No such file or directory: '([a-z-]+)'|ENOENT /(?:var/)?run/(docker)\.sock`)
})

// markerContext is how many bytes before and after a marker are matched against errorPatterns.
const markerContext = 48

// A Scanner follows one command's output. The zero value is ready.
type Scanner struct {
	// tail is the end of the earlier output, because a shell writes an error in pieces.
	tail   []byte
	advice string
	said   bool
}

// Scan takes the next piece of output. It returns the advice once, at the end of a line.
func (s *Scanner) Scan(output []byte) string {
	if s.said || len(output) == 0 {
		return ""
	}
	if s.advice == "" {
		s.tail = append(s.tail, output...)
		s.advice = adviceFor(s.tail)
		s.tail = append(s.tail[:0], s.tail[max(len(s.tail)-2*markerContext, 0):]...)
	}
	if !bytes.HasSuffix(output, []byte("\n")) {
		return ""
	}
	return s.End()
}

// End returns the advice that is still due, if any.
func (s *Scanner) End() string {
	if s.said || s.advice == "" {
		return ""
	}
	s.said = true
	return s.advice
}

func adviceFor(text []byte) string {
	for _, marker := range markers {
		for at := 0; ; at += len(marker) {
			next := bytes.Index(text[at:], marker)
			if next < 0 {
				break
			}
			at += next
			for _, names := range errorPatterns().FindAllSubmatch(text[max(at-markerContext, 0):min(at+markerContext, len(text))], -1) {
				if advice := Advice(string(bytes.Join(names[1:], nil))); advice != "" {
					return advice
				}
			}
		}
	}
	return ""
}
