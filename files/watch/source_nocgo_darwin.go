//go:build !cgo

package watch

import (
	"errors"

	"github.com/fend-dev/fend/internal/facts"
)

const eventsRemedy = facts.BuildWithCgo

func newSource(string) (source, error) { return nil, errors.New("this build has no FSEvents") }
