package history

import (
	"os"
	"path/filepath"
	"testing"
)

func TestARecordOfFormat1IsUndone(t *testing.T) {
	s := newTestProject(t)
	dir := filepath.Join(s.Dir, "00000000000000000001-abcd")
	const journal = `{"header":{"format":1,"id":"abcd","time":"2026-01-02T03:04:05Z","command":"rm f","retention":3600000000000,"ended":true,"summed":true}}
{"entry":{"n":1,"path":"f","state":"applied","before":{"mode":33188,"size":3,"modified":1000000000,"stored":{"file":"pack","offset":2}}}}
`
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, journalFile), []byte(journal), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, packFile), []byte("..old"), 0o600))
	_, _, err := s.Undo(Selection{}, false)
	check(t, err)
	s.has("f", "old")
}
