package session

import (
	"testing"

	"github.com/fend-dev/fend/network/calllog"
)

func TestConcealedValuesAreMaskedButServersStayVisible(t *testing.T) {
	s := &Session{network: &Network{}}
	s.Conceal([]string{"test", "Canary42", "Canary42AndMore", "corp.example.test", "jwt.payload"})
	for host, want := range map[string]string{
		"api.example.test":             "api.example.test",
		"xcanary42.example.test":       "x***.example.test",
		"canary42andmore.example.test": "***.example.test",
		"canary42":                     "***",
		"jwt.payload.example.test":     "***.example.test",
		"corp.example.test":            "corp.example.test",
		"git.corp.example.test":        "git.corp.example.test",
	} {
		row := calllog.Call{Host: host, Process: "Node", Package: "CANARY42@1"}
		if s.concealed.mask(&row); row.Host != want || row.Process != "Node" || row.Package != "***@1" {
			t.Errorf("%s: got %+v, want the host %s", host, row, want)
		}
	}
}
