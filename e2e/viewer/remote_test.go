//go:build linux

package viewer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

type object = map[string]any

// A remote makes calls in the DevTools protocol or in WebDriver BiDi, which frame them alike.
type remote struct {
	t       *testing.T
	send    func([]byte) error
	receive func() ([]byte, error)
	// session is the DevTools protocol's name for the tab.
	session string
	sent    int
}

// try makes one call. An exception in the page fails the test.
func (r *remote) try(method string, params object, result any) error {
	r.t.Helper()
	r.sent++
	command := object{"id": r.sent, "method": method, "params": params}
	if r.session != "" {
		command["sessionId"] = r.session
	}
	message, err := json.Marshal(command)
	harness.Check(r.t, err)
	harness.Check(r.t, r.send(message))
	for {
		message, err := r.receive()
		harness.Check(r.t, err)
		var answer struct {
			ID            int
			Method        string
			Params        struct{ Type any }
			Result, Error json.RawMessage
		}
		harness.Check(r.t, json.Unmarshal(message, &answer))
		switch {
		case answer.ID == 0 && bytes.Contains(message, []byte("require-trusted-types-for")):
			// Firefox reports a refusal that a test provokes. One that the page caused would throw as well.
		case answer.Method == "Runtime.exceptionThrown", answer.Method == "log.entryAdded" && answer.Params.Type == "javascript":
			r.t.Errorf("the page threw %s", message)
		case answer.ID != r.sent:
		case answer.Error != nil:
			return fmt.Errorf("%s: %s", method, message)
		case result != nil:
			return json.Unmarshal(answer.Result, result)
		default:
			return nil
		}
	}
}

func (r *remote) call(method string, params object, result any) {
	r.t.Helper()
	harness.Check(r.t, r.try(method, params, result))
}
