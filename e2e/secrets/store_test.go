//go:build linux

package secrets_test

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestSecretsAreSetListedAndRemoved(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	api := mocknet.NewServer(t, "api")
	// Longer than a terminal's line.
	value := newValue() + strings.Repeat("x", 4200)
	term := p.Terminal(t)
	term.Run(t, "fend secret set TOKEN --host "+strings.ToUpper(api.Name))
	term.Expect(t, `Value of TOKEN \(hidden\): `)
	term.Type(t, value+"y\x7f\r")
	term.ExpectStatus(t, "0")
	harness.Lacks(t, term.Screen(), value[:20])

	term.Run(t, "fend secret set OTHER --host "+api.Name)
	term.Expect(t, `hidden\): `)
	term.Type(t, "half\x03")
	term.ExpectStatus(t, "130")

	p.Run(t, "secret", "list", "--json").Prints(t, `{"secrets":[{"name":"TOKEN","hosts":["`+api.Name+`"],"registry":"","projects":[]}]}`+"\n")
	// The stored secret wins over a variable of the same name, and outlives the helper.
	p.Must(t, "daemon", "stop")
	p.with("TOKEN=variable").sh(t, bearer("https://"+api.Name), "--secret", "TOKEN@"+api.Name+":443").Prints(t, "ok")
	harness.Equal(t, "header", lastAuthorization(t, api), "Bearer "+value)

	p.Must(t, "secret", "rm", "TOKEN")
	p.Run(t, "--secret", "TOKEN", "true").Expect(t, 125, "TOKEN is neither a stored secret nor a variable", "fend secret set TOKEN")
}

func TestBadInputIsExplainedAndSendsNothing(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	api, other := mocknet.NewServer(t, "api"), mocknet.NewServer(t, "other")
	value := p.setToken(t, api.Name)
	var said strings.Builder
	refused := func(result harness.Result, parts ...string) {
		t.Helper()
		said.WriteString(result.Expect(t, 125, append(parts, "hint: ")...).String())
	}
	refused(p.trySet(t, value+"\nmore\n", "TOKEN", "--host", other.Name), "line break")
	refused(p.trySet(t, value+"\n\n", "TOKEN", "--host", other.Name), "line break")
	refused(p.trySet(t, "", "TOKEN", "--host", other.Name), "empty")
	refused(p.trySet(t, value, "TOKEN"), "--host")
	refused(p.trySet(t, value, "TOKEN", "--host", "*.test"), "too wide")
	refused(p.trySet(t, "", "TOKEN", value, "--host", other.Name), "never a value")
	refused(p.trySet(t, "", "TOKEN="+value, "--host", other.Name), "never takes a value")
	refused(p.Run(t, "secret", "rm", "ABSENT"), "no such secret")
	refused(p.Run(t, "secret", "revoke", "ABSENT"), "no such secret")
	refused(p.Run(t, "secret", "import-npmrc"), "no token")
	refused(p.sh(t, bearer("https://"+other.Name), "--secret", "TOKEN@"+other.Name), "is stored for "+api.Name)
	refused(p.Run(t, "--secret", "TOKEN="+value, "true"), "never takes a value")
	refused(p.with("MINE="+value).Run(t, "--secret", "MINE", "true"), "--secret MINE@")
	refused(p.with("MINE="+value+"\nX: y").Run(t, "--secret", "MINE@"+api.Name, "true"), "line break")
	refused(p.Run(t, "--secret", "TOKEN", "curl", "-H", "X: "+value, "https://"+other.Name), "hold the real value of TOKEN")
	harness.Contains(t, p.Must(t, "secret", "list"), api.Name)

	p.keyring.Lock(t)
	refused(p.sh(t, bearer("https://"+api.Name), "--secret", "TOKEN"), "the keyring is locked")
	refused(p.trySet(t, value, "NEW", "--host", api.Name), "NEW was not stored", "the keyring is locked")
	refused(p.Run(t, "secret", "rm", "TOKEN"), "the keyring is locked")

	harness.Equal(t, "contacts", api.Contacts()+other.Contacts(), 0)
	harness.Lacks(t, said.String(), value)
	harness.Equal(t, "files with the value", len(filesWith(t, p.Dir, value)), 0)
}

func TestWithoutAKeyringAVariableStillWorks(t *testing.T) {
	t.Parallel()
	p := project{Folder: mocknet.NewUser(t, harness.Process).Project(t, "app", nil)}
	api, value := mocknet.NewServer(t, "api"), newValue()
	p.trySet(t, value, "TOKEN", "--host", api.Name).Expect(t, 125, "TOKEN was not stored", "there is no keyring", "--secret NAME@HOST")
	p.Run(t, "secret", "list").Prints(t, "")

	seen := p.with("TOKEN="+value).sh(t, `env; `+bearer("https://"+api.Name), "--secret", "TOKEN@"+api.Name, "-e", "TOKEN").Expect(t, 0)
	harness.Equal(t, "header", lastAuthorization(t, api), "Bearer "+value)
	harness.Lacks(t, seen.Stdout, value)
	harness.Equal(t, "files with the value", len(filesWith(t, p.Dir, value)), 0)
}
