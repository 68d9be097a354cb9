//go:build linux

package network_test

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func hostsOf(rows []row) string {
	var hosts []string
	for _, r := range rows {
		hosts = append(hosts, r.Host)
	}
	return strings.Join(hosts, " ")
}

func TestLogSelectsRows(t *testing.T) {
	p := newOpenProject(t, nil)
	neighbour := project{p.Project(t, "neighbour", nil)}
	one, two := mocknet.NewServer(t, "one").Name, mocknet.NewServer(t, "two").Name
	sub := "sub." + one
	p.curl(t, one).Prints(t, "ok")
	neighbour.curl(t, two).Prints(t, "ok")
	between := time.Now().Format(time.RFC3339Nano)
	p.curl(t, sub, "--network", "deny").Expect(t, curlRefused)
	p.curl(t, two).Prints(t, "ok")

	for flags, want := range map[string][]string{
		"":                               {one, sub, two},
		"--all":                          {one, two, sub, two},
		"--since 1h":                     {one, sub, two},
		"--since " + between:             {sub, two},
		"--since 2999-01-01":             nil,
		"--host " + strings.ToUpper(one): {one},
		"--host *." + one:                {sub},
		"--blocked":                      {sub},
		"--tail 2":                       {sub, two},
		"--tail 0":                       nil,
		"--all --tail 5 --host " + two:   {two, two},
	} {
		harness.Equal(t, "fend log "+flags, hostsOf(p.log(t, strings.Fields(flags)...)), strings.Join(want, " "))
	}
	for flags, complaint := range map[string]string{
		"--since soon": "90s, 1h", "--json --csv": "exclude", "--host https://x.test/": "no port", "--tail -1": "tail", "--commands --blocked": "--commands",
	} {
		p.Run(t, strings.Fields("log "+flags)...).Expect(t, 125, complaint)
	}
	p.In(p.Home).Run(t, "log").Expect(t, 125, "--all")
	harness.Contains(t, p.In(p.Home).Must(t, "log", "--all"), neighbour.Path+"  allowed  tcp  "+two+":80")
}

func TestLogFormats(t *testing.T) {
	p := newOpenProject(t, fakeInstaller)
	server := mocknet.NewServer(t, "api")
	mocknet.Resolve(t, server.Name, server.IPv4)
	p.curl(t, server.Name).Prints(t, "ok")
	p.Run(t, "./npm", "install", "npm_package_name='=1+1' curl "+server.Name).Expect(t, curlRefused)

	objects := decodeLines[map[string]any](t, p.Must(t, "log", "--json"))
	for _, object := range objects {
		harness.Equal(t, "fields", strings.Join(slices.Sorted(maps.Keys(object)), " "),
			"address bytes_received bytes_sent command count duration_ms host package port process project protocol rule secret time verdict")
	}
	got := p.log(t)[0]
	harness.Equal(t, "row", got, row{
		Time: got.Time, Project: p.Path, Command: "curl -sS " + server.Name, Process: "curl", Protocol: "tcp", Host: server.Name,
		Address: server.IPv4.String(), Port: 80, Verdict: "allowed", Rule: "mode log",
		BytesSent: len(server.Received()), BytesReceived: max(got.BytesReceived, len("HTTP/1.1 200 OK")), Count: 1,
	})

	table, err := csv.NewReader(strings.NewReader(p.Must(t, "log", "--csv"))).ReadAll()
	harness.Check(t, err)
	harness.Equal(t, "rows", len(table), 3)
	harness.Equal(t, "the package column", table[0][4]+" "+table[2][4], "package '=1+1")
	harness.Contains(t, p.Must(t, "log", "--commands"), "curl -sS "+server.Name+"  [status 0 after", "[status 7 after", "network ask]")
	harness.Contains(t, p.Must(t, "log", "--commands", "--json", "--tail", "1"), `"install":true,"network":"ask","status":7`)
}

func TestLogFollowsNewCalls(t *testing.T) {
	p := newOpenProject(t, nil)
	old, next := mocknet.NewServer(t, "old"), mocknet.NewServer(t, "next")
	p.curl(t, old.Name).Prints(t, "ok")
	calls, commands := p.Start(t, "log", "-f").Await(t, old.Name), p.Start(t, "log", "-f", "--commands").Await(t, old.Name)
	p.curl(t, next.Name).Prints(t, "ok")
	commands.Await(t, next.Name)
	calls.Await(t, next.Name).Signal(t, syscall.SIGINT)
	harness.Equal(t, "lines", strings.Count(calls.Wait(t).Stdout, "\n"), 2)
}

// expectNotStored stops the helper, and searches all its files in any letter case.
func (p project) expectNotStored(t *testing.T, texts ...string) {
	t.Helper()
	p.Must(t, "daemon", "stop")
	harness.Check(t, filepath.WalkDir(p.FendHome, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		for _, text := range texts {
			if strings.Contains(strings.ToLower(string(content)), strings.ToLower(text)) {
				t.Errorf("%s holds %q", path, text)
			}
		}
		return err
	}))
}

func TestLogHoldsNoValueAndNoQuery(t *testing.T) {
	p := newOpenProject(t, harness.Files{".env": "OTHER=FileCanary42\n"})
	server := mocknet.NewServer(t, "api")
	p.Run(t, "-e", "VALUE=EnvCanary42", "curl", "-sS", "-d", "EnvCanary42", "http://"+server.Name+"/path?q=QueryCanary42").Prints(t, "ok")
	harness.Contains(t, server.Received(), "EnvCanary42", "QueryCanary42")
	p.sh(t, "npm_package_name=$OTHER curl -s $VALUE."+server.Name, "--network", "deny", "-e", "VALUE=EnvCanary42", "--env-file", ".env").Expect(t, curlRefused)
	harness.Equal(t, "package", p.expectLast(t, "blocked tcp ***.%s 80: mode deny", server.Name).Package, "***")

	// Else a variable that names a server would hide where the command connects.
	p.sh(t, "curl -sS $HOST", "-e", "HOST="+server.Name).Prints(t, "ok")
	p.expectLast(t, "allowed tcp %s 80: mode log", server.Name)
	p.expectNotStored(t, "EnvCanary42", "FileCanary42", "QueryCanary42")
}

func TestLogSurvivesAKilledHelper(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "api")
	job := p.Start(t, "bash", "-c", fmt.Sprintf("name=%s; exec 3<>/dev/tcp/$name/7; sleep infinity", server.Name))
	home := p.In(p.FendHome)
	harness.Eventually(t, "the row is in the file", func() bool {
		return server.Contacts() > 0 && strings.Contains(home.Read(t, "calls.db"), "mode log")
	})
	// Rows are written in order, so once a later one is in the file, the first is committed.
	p.curl(t, "later.example.test", "--network", "off")
	harness.Eventually(t, "a later row is in the file", func() bool { return strings.Contains(home.Read(t, "calls.db"), "mode off") })
	harness.Check(t, syscall.Kill(p.Status(t).Helper.PID, syscall.SIGKILL))
	job.Wait(t).Expect(t, 125)

	harness.Equal(t, "row", p.log(t)[0].String(), "allowed tcp "+server.Name+" 7: mode log")
	harness.Contains(t, p.Must(t, "log", "--commands"), "[unfinished")
}

func TestDamagedLogIsSetAside(t *testing.T) {
	p := newOpenProject(t, nil)
	server := mocknet.NewServer(t, "api")
	p.Must(t, "net", "deny", server.Name)
	p.Must(t, "daemon", "stop")
	home, junk := p.In(p.FendHome), strings.Repeat("not a database\n", 4000)
	home.Write(t, harness.Files{"calls.db": junk})

	p.curl(t, server.Name).Expect(t, curlRefused, "the call log was damaged", "calls.db.damaged-")
	expectUntouched(t, server)
	p.expectLast(t, "blocked tcp %s 80: deny %[1]s", server.Name)
	kept, err := filepath.Glob(home.Join("calls.db.damaged-*"))
	harness.Check(t, err)
	harness.Equal(t, "files set aside", len(kept), 1)
	harness.Equal(t, "it is unchanged", home.Read(t, filepath.Base(kept[0])) == junk, true)
}
