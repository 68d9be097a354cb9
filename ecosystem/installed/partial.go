package installed

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/fend-dev/fend/ecosystem/install"
)

//go:embed partial.py
var partialScript string

// A CutOff is an install that was interrupted. Package managers consider a package complete
// once its manifest is there, and do not run its scripts again. So every package that
// changed while the install ran may be incomplete.
type CutOff struct {
	Target install.Target `json:"target"`
	// Dir is its folder, relative to the project's root. It is empty where that is not known.
	Dir   string    `json:"dir,omitempty"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}

// HasPartial reports whether any package was last changed while the install ran.
func (s Sandbox) HasPartial(ctx context.Context, c CutOff) (bool, error) {
	return s.partial(ctx, "find", c)
}

// RemovePartial deletes those packages, and the records by which package
// managers skip an install. It reports whether there were any.
func (s Sandbox) RemovePartial(ctx context.Context, c CutOff) (bool, error) {
	return s.partial(ctx, "remove", c)
}

func (s Sandbox) partial(ctx context.Context, action string, c CutOff) (bool, error) {
	// A file's time comes from a coarse clock, and on a VM's disk from the guest's.
	const margin = 100 * time.Millisecond
	argv := []string{
		"/usr/bin/python3", "-I", "-S", "-c", partialScript, action, string(c.Target), c.Dir,
		strconv.FormatInt(c.Start.Add(-margin).UnixNano(), 10), strconv.FormatInt(c.End.Add(margin).UnixNano(), 10),
	}
	if c.Target != install.TargetGlobal {
		argv = append(argv, s.Project)
	}
	if c.Target != install.TargetProject {
		argv = append(argv, s.Home)
	}
	printed, err := s.Run(ctx, argv)
	return len(printed) > 0, err
}
