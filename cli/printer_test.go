package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fend-dev/fend/api"
)

func TestFirstUseShowsOneLineOfProgress(t *testing.T) {
	for terminal, want := range map[bool]string{
		true:  "\rfend: One\x1b[K\rfend: Two\x1b[K\rfend: Three\x1b[K\rfend: Four\x1b[K\r\x1b[K",
		false: "fend: preparing the sandbox\nfend: Four\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			var shown strings.Builder
			p := &printer{to: &shown, terminal: terminal}
			for step := range strings.FieldsSeq("One Two Three Four") {
				p.progress(&api.Progress{Step: step})
				time.Sleep(plainProgressInterval / 3)
			}
			if p.endProgress(); shown.String() != want {
				t.Errorf("got %q, want %q", shown.String(), want)
			}
		})
	}
}

func TestAnInstallsRemarksShareOneLine(t *testing.T) {
	var shown strings.Builder
	p := &printer{to: &shown, summaryParts: []string{"chose a@1.0.0"}}
	p.audited(&api.Audited{Checked: 2, Others: 1})
	if want := "fend: audited 2 packages: no known malware, and 1 finding of lower severity (see `fend audit`); chose a@1.0.0\n"; shown.String() != want {
		t.Errorf("got %q, want %q", shown.String(), want)
	}
}
