package calllog

import (
	"testing"
	"time"
)

func TestARowFromBeforeSecretsStillReads(t *testing.T) {
	call := Call{ID: 1, Time: time.Unix(1, 0), Project: "/p", Host: "a.example.test", Rule: "mode log", Port: 443, Count: 2, Secret: "TOKEN"}
	r := call.row()
	if got := r.call(); got != call {
		t.Errorf("got %+v", got)
	}
	r.value = encode([]string{"", "", "", "", call.Host, "", call.Rule}, 443, 0, 0, 0, 0, 2)
	if call.Secret = ""; r.call() != call {
		t.Errorf("without the field: got %+v", r.call())
	}
}
