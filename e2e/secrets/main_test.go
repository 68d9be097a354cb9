//go:build linux

package secrets_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// placeholder is in every placeholder, and in no value.
const placeholder = "fendplaceholder"

func newValue() string { return "made-up-" + rand.Text() }

// fakeNpm runs a script as `./npm install SCRIPT`, without the cost of Node.
var fakeNpm = harness.Files{"npm": "#!/bin/bash\neval \"$2\"\n"}

// A project belongs to a user who has a keyring of their own.
type project struct {
	harness.Folder
	keyring *keyringtest.Bus
}

func newProject(t *testing.T, driver harness.Driver, files harness.Files) project {
	t.Helper()
	t.Parallel()
	user := mocknet.NewUser(t, driver)
	bus := keyringtest.NewGNOME(t)
	user.Env = append(user.Env, "DBUS_SESSION_BUS_ADDRESS="+bus.Address)
	return project{user.Project(t, "app", files), bus}
}

func (p project) sibling(t *testing.T, name string, files harness.Files) project {
	t.Helper()
	return project{p.Project(t, name, files), p.keyring}
}

func (p project) with(env ...string) project { return project{p.With(env...), p.keyring} }

func (p project) trySet(t *testing.T, stdin string, args ...string) harness.Result {
	t.Helper()
	cmd := p.Command("fend", append([]string{"secret", "set"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Start(t, cmd).Wait(t)
}

// setToken stores a new value as TOKEN, and returns it.
func (p project) setToken(t *testing.T, host string) string {
	t.Helper()
	value := newValue()
	p.trySet(t, value+"\n", "TOKEN", "--host", host).Expect(t, 0, "stored TOKEN")
	return value
}

// sh runs a script in the sandbox, after fend's flags.
func (p project) sh(t *testing.T, script string, flags ...string) harness.Result {
	t.Helper()
	return p.Run(t, append(slices.Clip(flags), "bash", "-c", script)...)
}

// bearer is a script that sends $TOKEN to a URL.
func bearer(url string) string { return `curl -sS -H "Authorization: Bearer $TOKEN" ` + url }

func lastAuthorization(t *testing.T, server *mocknet.Server) string {
	t.Helper()
	requests := server.Requests()
	if len(requests) == 0 {
		t.Fatalf("%s got no request", server.Name)
	}
	return requests[len(requests)-1].Header.Get("Authorization")
}

// all returns everything that a server got, both on the wire and inside TLS.
func all(server *mocknet.Server) string { return server.Received() + fmt.Sprint(server.Requests()) }

// secretRows returns the log's rows about a secret, as "verdict host: rule".
func (p project) secretRows(t *testing.T, name string) (rows []string) {
	t.Helper()
	for line := range strings.Lines(p.Must(t, "log", "--json")) {
		var row struct{ Verdict, Host, Rule, Secret string }
		harness.Check(t, json.Unmarshal([]byte(line), &row))
		if row.Secret == name {
			rows = append(rows, row.Verdict+" "+row.Host+": "+row.Rule)
		}
	}
	return rows
}

// filesWith returns the files below dir that hold text.
func filesWith(t *testing.T, dir, text string) (found []string) {
	t.Helper()
	harness.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && holds(t, path, []byte(text)) {
			found = append(found, path)
		}
		return err
	}))
	return found
}

// holds skips a file's holes, which make up most of a disk image.
func holds(t *testing.T, path string, text []byte) bool {
	t.Helper()
	file, err := os.Open(path)
	harness.Check(t, err)
	defer file.Close()
	chunk := make([]byte, 1<<20)
	for at := int64(0); ; at += int64(len(chunk) - len(text)) {
		if at, err = file.Seek(at, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return false
		}
		harness.Check(t, err)
		n, err := file.ReadAt(chunk, at)
		if found := bytes.Contains(chunk[:n], text); found || errors.Is(err, io.EOF) {
			return found
		}
		harness.Check(t, err)
	}
}
