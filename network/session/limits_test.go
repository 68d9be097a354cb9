package session

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

func TestOnlySoManyCommandsRunAtOnce(t *testing.T) {
	r := newRig(t)
	var last *Session
	for i := range maxCommands {
		last = r.begin(Command{Install: i%2 == 0}, "log")
	}
	if _, err := r.network.Begin(Command{}); err == nil || !strings.Contains(err.Error(), "512 commands") || hint.Of(err) == "" {
		t.Errorf("one more got %v", err)
	}
	last.End()
	r.begin(Command{}, "log")
}
