package secrets

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/secrets/agents"
	"github.com/fend-dev/fend/secrets/keyring"
)

// An agentUser has a home, in which an agent may be logged in.
type agentUser struct {
	fixture
	t *testing.T
	Command
}

func newAgentUser(t *testing.T, agent string) *agentUser {
	t.Helper()
	f := newFixture(t)
	return &agentUser{f, t, Command{Env: environ.Env{"HOME": t.TempDir(), "USER": "ada"}, Keyring: f.ring, Agent: agents.Named(agent)}}
}

func (u *agentUser) write(name, text string) {
	path := filepath.Join(u.Env["HOME"], name)
	check(u.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(u.t, os.WriteFile(path, []byte(text), 0o600))
}

// expect checks the agent's one token, and that all which enters the sandbox has its placeholder instead.
func (u *agentUser) expect(name, value string) (access *Access, enters string) {
	u.t.Helper()
	access, err := u.Open(u.t.Context(), u.Command)
	check(u.t, err)
	token := access.Tokens[0]
	if got := token.Current(u.t.Context()).Reveal(); len(access.Tokens) != 1 || token.Name != name || got != value {
		u.t.Fatalf("got %s=%q of %d, want %s=%q", token.Name, got, len(access.Tokens), name, value)
	}
	enters = fmt.Sprint(access.Variables(u.Variables), access.Agent.SettingsArgv(time.Now()))
	if strings.Contains(enters, value) || !strings.Contains(enters, name+":"+string(token.Placeholder)) {
		u.t.Fatalf("the sandbox gets %s", enters)
	}
	return access, enters
}

func (u *agentUser) expectError(text string) {
	u.t.Helper()
	_, err := u.Open(u.t.Context(), u.Command)
	wantError(u.t, err, text)
}

func TestClaudesTokenIsTheFirstThatIsGood(t *testing.T) {
	const oauth, key = "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY"
	u := newAgentUser(t, "claude")
	login := func(token string, left time.Duration) string {
		return fmt.Sprintf(`{"claudeAiOauth": {"accessToken": %q, "expiresAt": %d}}`, token, time.Now().Add(left).UnixMilli())
	}
	keep := func(service, account, login string) {
		check(t, u.ring.Set(t.Context(), keyring.Item{Service: service, Account: account}, "", []byte(login)))
	}
	keep("Claude Code-credentials", "stale", login("another account's", time.Hour))
	u.expectError("not logged in")
	u.Env[key] = "only a key"
	if access, _ := u.expect(key, "only a key"); len(access.Notices) > 0 {
		t.Error(access.Notices)
	}
	keep("Claude Code-credentials", "ada", login("expired", -time.Hour))
	if access, _ := u.expect(key, "only a key"); !strings.Contains(fmt.Sprint(facts.Texts(access.Notices)), "has expired") {
		t.Errorf("the key is billed otherwise, and the user was told %q", facts.Texts(access.Notices))
	}
	delete(u.Env, key)
	u.expectError("has expired")

	u.Env[key] = "a key too"
	u.write(".claude/.credentials.json", login("filed", time.Hour))
	u.expect(oauth, "filed")
	keep("Claude Code-credentials", "ada", login("kept", time.Hour))
	u.expect(oauth, "kept")
	// The suffix is the start of the SHA-256 of "abc".
	u.Env["CLAUDE_CONFIG_DIR"] = "abc"
	keep("Claude Code-credentials-ba7816bf", "ada", login("other folder's", time.Hour))
	u.expect(oauth, "other folder's")
	u.Env[oauth] = "variable"
	u.expect(oauth, "variable")
	u.set(t, oauth, "stored", "api.example.test")
	u.expect(oauth, "stored")
	u.Variables = environ.Env{key: "typed key"}
	u.expect(key, "typed key")
	u.Variables, u.Flags = nil, []string{key + "@proxy.example.test"}
	u.expect(key, "a key too")
}

func TestCodexGetsNoPartOfALoginThatIsACredential(t *testing.T) {
	u := newAgentUser(t, "codex")
	jwt := func(left time.Duration, signature string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(left).Unix())) + "." + signature
	}
	logIn := func(access string) {
		u.write(".codex/auth.json", fmt.Sprintf(`{"OPENAI_API_KEY": null, "tokens": {"access_token": %q, "id_token": %q,
			"refresh_token": "SECRET", "account_id": "the \"account"}}`, access, jwt(time.Minute, "SECRET")))
	}
	logIn(jwt(-time.Hour, "old"))
	u.expectError("has expired")
	access := jwt(time.Hour, "new")
	logIn(access)
	if _, enters := u.expect("CHATGPT_ACCESS_TOKEN", access); strings.Contains(enters, "SECRET") || !strings.Contains(enters, `"the \"account"`) {
		t.Errorf("the sandbox gets %s", enters)
	}
	u.write(".codex/auth.json", `{"OPENAI_API_KEY": "filed key"}`)
	u.expect("OPENAI_API_KEY", "filed key")
	for _, damaged := range []string{"", "[]", `{"tokens": 1, "OPENAI_API_KEY": {}}`, "{"} {
		u.write(".codex/auth.json", damaged)
		u.expectError("not logged in")
	}
}

func TestGeminiPrefersItsKey(t *testing.T) {
	u := newAgentUser(t, "gemini")
	u.write(".gemini/oauth_creds.json", fmt.Sprintf(`{"access_token": "filed", "expiry_date": %d}`, time.Now().Add(time.Hour).UnixMilli()))
	u.expect("GOOGLE_CLOUD_ACCESS_TOKEN", "filed")
	u.Env["GEMINI_API_KEY"] = "variable"
	u.expect("GEMINI_API_KEY", "variable")
}
