package packument

import (
	"regexp"
	"strings"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// Wanted maps a package's name to the tags and ranges that were asked of it.
type Wanted map[string][]string

// Add takes a dependency as package.json or a command line gives it. An empty
// spec stands for [Latest]. One that is not from a registry is left out.
func (w Wanted) Add(name, spec string) {
	name, spec, fromRegistry := lockfile.Unalias(name, spec)
	if spec == "" {
		spec = Latest
	}
	if fromRegistry {
		w[name] = append(w[name], spec)
	}
}

const namePattern = `((?:@[\w.~-]+/)?\w[\w.~-]*)`

var (
	argument = regexp.MustCompile(`^(?:--package=)?` + namePattern + `(?:@(.*))?$`)
	colour   = regexp.MustCompile(`\x1b\[[\d;]*m`)
	// npm, pnpm and bun write name@range, and yarn 2 or later name@npm:range. Yarn 1 writes a sentence.
	inMessage = []*regexp.Regexp{
		regexp.MustCompile(namePattern + `@(?:npm:)?([\w.^~<>=*+-]*[\w*])`),
		regexp.MustCompile(`"` + namePattern + `" that matches "([^"]+)"`),
	}
)

// InArguments returns each argument that could name a package, such as "left-pad" or "@acme/ui@^2".
func InArguments(args []string) Wanted {
	wanted := Wanted{}
	for _, arg := range args {
		if match := argument.FindStringSubmatch(strings.TrimSpace(arg)); match != nil {
			wanted.Add(match[1], match[2])
		}
	}
	return wanted
}

// InOutput returns the dependencies that a package manager's output mentions,
// which include the one that it could not resolve.
func InOutput(output string) Wanted {
	wanted := Wanted{}
	output = colour.ReplaceAllString(output, "")
	for _, pattern := range inMessage {
		for _, match := range pattern.FindAllStringSubmatch(output, -1) {
			wanted.Add(match[1], match[2])
		}
	}
	return wanted
}
