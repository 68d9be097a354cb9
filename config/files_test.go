package config

import "testing"

func TestFileKeysNarrowAtOnceAndWidenAfterTrust(t *testing.T) {
	m := newMachine(t)
	expect(t, "defaults", []any{m.load(t).Files, m.load(t).Ports, m.load(t).Watch}, "[{[] [] [] false []} {true} {auto 500ms}]")

	m.write(t, userTOML, "[files]\ndeny_read = ['keys']\nallow_write = ['.idea']\n[ports]\nforward = false")
	m.write(t, projectTOML, `[files]
deny_read = ["secrets/**", "keys"]
deny_write = ["migrations/**"]
allow_write = [".idea", ".vscode/**"]
allow_git = true
private = ["./node_modules/"]
[ports]
forward = true
[watch]
mode = "polling"
poll_interval_ms = 100`)
	c := m.load(t)
	expect(t, "untrusted", pending(c), "[files.allow_write=.vscode/** files.allow_git=true ports.forward=true]")
	expect(t, "before trust", []any{c.Files, c.Ports, c.Watch}, "[{[keys secrets/**] [migrations/**] [.idea] false [node_modules]} {false} {polling 100ms}]")

	must(t, Trust(m.StateDir, c.Untrusted))
	c = m.load(t)
	expect(t, "after trust", []any{c.Files.AllowWrite, c.Files.AllowGit, c.Ports.Forward}, "[[.idea .vscode/**] true true]")
}

func TestProjectCanTurnOffWhatTheUserAllows(t *testing.T) {
	m := newMachine(t)
	m.write(t, userTOML, "files.allow_git = true")
	m.write(t, projectTOML, "files.allow_git = false\nports.forward = false")
	c := m.load(t)
	expect(t, "settings", []any{c.Files.AllowGit, c.Ports.Forward, pending(c)}, "[false false []]")
}
