//go:build !cgo

package watch

import "errors"

const eventsRemedy = "build fend with `make build`, which uses cgo"

func newSource(string) (source, error) { return nil, errors.New("this build has no FSEvents") }
