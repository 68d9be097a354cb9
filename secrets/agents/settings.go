package agents

import (
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/fend-dev/fend/api/guest"
)

//go:embed settings.py
var mergeScript string

// A Session is an agent with the credential of one run.
type Session struct {
	*Agent
	Credential  *Credential
	Placeholder string
	// Facts are from [Login.Read].
	Facts map[string]string
}

// Variables returns what the agent needs beside its placeholder.
func (s Session) Variables() map[string]string {
	env := map[string]string{}
	maps.Copy(env, s.Env)
	maps.Copy(env, s.Credential.Env)
	return env
}

// SettingsArgv returns the command that merges the agent's settings into its home.
func (s Session) SettingsArgv(now time.Time) []string {
	const endLength = 20
	values := map[string]string{
		"token": s.Placeholder, "token_end": s.Placeholder[max(len(s.Placeholder)-endLength, 0):], "now": now.UTC().Format(time.RFC3339),
	}
	maps.Copy(values, s.Facts)
	argv := []string{"/usr/bin/python3", "-I", "-S", "-c", mergeScript}
	for _, settings := range []map[string]string{s.Settings, s.Credential.Settings} {
		for _, file := range slices.Sorted(maps.Keys(settings)) {
			argv = append(argv, guest.Home+"/"+file, os.Expand(settings[file], func(name string) string {
				quoted, _ := json.Marshal(values[name]) // a string always marshals
				return string(quoted[1 : len(quoted)-1])
			}))
		}
	}
	return argv
}
