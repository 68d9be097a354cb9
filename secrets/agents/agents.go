// Package agents describes the coding agents that fend runs by name: their packages, where their
// tokens come from, and which hosts may receive them. Start with [All].
package agents

import (
	"slices"

	"github.com/fend-dev/fend/internal/facts"
)

// An Agent is a tool that is added at its first use, may commit, and gets a placeholder for a token.
type Agent struct {
	// Name is that of its program.
	Name, Title, Package string
	// NeedsScript says that it does not work without its install script.
	NeedsScript bool
	// Args come before the user's.
	Args []string
	Setup
	// Credentials are in the order of preference.
	Credentials []Credential
	// LogIn says how to get a token.
	LogIn string
}

// Setup tells an agent what it needs to know. In the settings, ${token} is the
// placeholder, ${token_end} its last 20 characters, ${now} the time, and any
// other name a key of [Login.Facts].
type Setup struct {
	// Env has variables that the user's flags may overrule.
	Env map[string]string
	// Settings maps JSON files in the agent's home to what is merged into them before each run.
	Settings map[string]string
}

// A Credential is one kind of token.
type Credential struct {
	// Name is that of a stored secret or of the user's variable, and of the variable with the placeholder.
	Name string
	// Hosts may receive the token, and ModelAPI has their paths that take more than downloads.
	Hosts, ModelAPI []string
	// Login, unless nil, is where the agent keeps such a token on the host.
	Login *Login
	Setup
}

var (
	anthropicAPI = []string{"api.anthropic.com:443"}
	messages     = []string{"/v1/messages"}
)

// All has every agent.
var All = []*Agent{{
	Name: "claude", Title: "Claude Code", Package: "@anthropic-ai/claude-code", NeedsScript: true,
	Setup: Setup{
		Env: map[string]string{"DISABLE_AUTOUPDATER": "1"},
		// Without this it begins with a login that it does not need.
		Settings: map[string]string{".claude.json": `{"hasCompletedOnboarding": true}`},
	},
	Credentials: []Credential{{
		Name: "CLAUDE_CODE_OAUTH_TOKEN", Hosts: anthropicAPI, ModelAPI: messages,
		Login: &Login{
			Keychain: "Claude Code-credentials", DirVariable: "CLAUDE_CONFIG_DIR", Dir: ".claude", File: ".credentials.json",
			Token: "claudeAiOauth.accessToken", Expiry: "claudeAiOauth.expiresAt",
		},
	}, {
		Name: "ANTHROPIC_API_KEY", Hosts: anthropicAPI, ModelAPI: messages,
		// It asks about each key that it has not seen, and each run has a new placeholder.
		Setup: Setup{Settings: map[string]string{".claude.json": `{"customApiKeyResponses": {"approved": ["${token_end}"]}}`}},
	}},
	LogIn: "run `claude` outside fend, and /login if it asks; or set ANTHROPIC_API_KEY; " +
		facts.StoreClaudeToken,
}, {
	Name: "codex", Title: "Codex", Package: "@openai/codex",
	Args: []string{
		// Its own sandbox needs namespaces, which no command can make in fend's.
		"--config", "sandbox_mode=danger-full-access",
		"--config", "check_for_update_on_startup=false",
		// The token does not open the accounts that are connected to ChatGPT, so each start would raise a question.
		"--config", "features.apps=false",
	},
	Credentials: []Credential{{
		Name: "CHATGPT_ACCESS_TOKEN", Hosts: []string{"chatgpt.com:443"}, ModelAPI: []string{"/backend-api/codex/responses"},
		Login: &Login{
			DirVariable: "CODEX_HOME", Dir: ".codex", File: "auth.json", Token: "tokens.access_token",
			Facts: map[string]string{"account": "tokens.account_id", "identity": "tokens.id_token"},
		},
		Setup: Setup{Settings: map[string]string{".codex/auth.json": `{"auth_mode": "chatgpt", "OPENAI_API_KEY": null, "last_refresh": "${now}",
			"tokens": {"access_token": "${token}", "id_token": "${identity}", "account_id": "${account}", "refresh_token": ""}}`}},
	}, {
		// It takes its list of models from chatgpt.com, with a key too.
		Name: "OPENAI_API_KEY", Hosts: []string{"api.openai.com:443", "chatgpt.com:443"}, ModelAPI: []string{"/v1/responses"},
		Login: &Login{DirVariable: "CODEX_HOME", Dir: ".codex", File: "auth.json", Token: "OPENAI_API_KEY"},
		Setup: Setup{Settings: map[string]string{".codex/auth.json": `{"auth_mode": "apikey", "OPENAI_API_KEY": "${token}", "tokens": null}`}},
	}},
	LogIn: "run `codex` outside fend, and sign in if it asks; or set OPENAI_API_KEY",
}, {
	Name: "gemini", Title: "Gemini CLI", Package: "@google/gemini-cli",
	Setup: Setup{Settings: map[string]string{".gemini/settings.json": `{"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`}},
	// The key comes first, since the login's token lasts only an hour.
	Credentials: []Credential{{
		Name: "GEMINI_API_KEY", Hosts: []string{"generativelanguage.googleapis.com:443"}, ModelAPI: []string{"/v1beta/models"},
		Setup: Setup{Settings: map[string]string{".gemini/settings.json": `{"security": {"auth": {"selectedType": "gemini-api-key"}}}`}},
	}, {
		Name: "GOOGLE_CLOUD_ACCESS_TOKEN", Hosts: []string{"cloudcode-pa.googleapis.com:443"},
		ModelAPI: []string{
			"/v1internal:generateContent", "/v1internal:streamGenerateContent", "/v1internal:countTokens", "/v1internal:loadCodeAssist",
			"/v1internal:onboardUser", "/v1internal:listExperiments", "/v1internal:fetchAdminControls", "/v1internal:retrieveUserQuota",
			"/v1internal:recordCodeAssistMetrics",
		},
		Login: &Login{Dir: ".gemini", File: "oauth_creds.json", Token: "access_token", Expiry: "expiry_date"},
		Setup: Setup{
			Env:      map[string]string{"GOOGLE_GENAI_USE_GCA": "true"},
			Settings: map[string]string{".gemini/settings.json": `{"security": {"auth": {"selectedType": "oauth-personal"}}}`},
		},
	}},
	LogIn: "set GEMINI_API_KEY; or run `gemini` outside fend, and sign in if it asks",
}}

// Named returns the agent whose program has that name, or nil.
func Named(name string) *Agent { return find(func(a *Agent) bool { return a.Name == name }) }

// InPackage returns the agent that an npm package is, or nil.
func InPackage(name string) *Agent { return find(func(a *Agent) bool { return a.Package == name }) }

func find(matches func(*Agent) bool) *Agent {
	if i := slices.IndexFunc(All, matches); i >= 0 {
		return All[i]
	}
	return nil
}

// Claude is the name of Claude Code.
const Claude = "claude"
