package envvars

import (
	"fmt"
	"strings"
	"testing"
)

func TestTokensAreKnownByNameOrByValue(t *testing.T) {
	for want, pairs := range map[bool][]string{
		true: {
			"AWS_SECRET_ACCESS_KEY=x", "npm_token=", "DB_PASS=x", "STRIPE_KEY=x", "SENTRY_DSN=x",
			"X=ghp_madeUpMadeUp", "X=postgres://ada:pw@db.example.test/shop", "X=redis://:pw@localhost", "X=Server=db;Password=pw",
			"X=https://api.example.test/?api_key=abc", `X={"client_secret": "abc"}`, "X=Bearer abcdefgh",
			"X=5f4dcc3b5aa765d61d8327de", "X=3f2b8c1e-9a7d-4e6f-b1c2-0d9e8f7a6b5c", "X=https://hooks.example.test/T0A1/B2c3D4e5F6g7",
		},
		false: {
			"DB=test.db", "KEYBOARD=de", "AUTHOR=ada", "X=postgres://ada@localhost:5432/shop_test", "X=http://localhost:3000/api/v2",
			"DEBUG=express:*,app:db", "X=--max-old-space-size=4096", "X=x86_64-unknown-linux-gnu", "X=2026-12-31T10:00:00Z",
		},
	} {
		for _, pair := range pairs {
			if name, value, _ := strings.Cut(pair, "="); LooksLikeToken(name, value) != want {
				t.Errorf("%s looks like a token: %v", pair, !want)
			}
		}
	}
}

func TestASwitchHoldsNoTokenAndNoPath(t *testing.T) {
	for _, name := range switches() {
		if !IsName(name) || IsSystem(name) || !IsSwitch(name, "1") {
			t.Errorf("%s is listed, and would not cross", name)
		}
	}
	for _, pair := range []string{"DB=1", "NODE_OPTIONS=1", "DEBUG=ghp_madeUpMadeUp", "CYPRESS_INSTALL_BINARY=/home/ada/cypress.zip"} {
		if name, value, _ := strings.Cut(pair, "="); IsSwitch(name, value) {
			t.Errorf("%s would cross", pair)
		}
	}
}

func TestAssignmentsEndAtTheCommand(t *testing.T) {
	for line, want := range map[string]string{
		"A=1 b_2= make C=3": "[A=1 b_2=] [make C=3]", "./A=1 x": "[] [./A=1 x]", "1A=1": "[] [1A=1]", "=1": "[] [=1]", "A=1": "[A=1] []",
	} {
		if got := fmt.Sprint(Assignments(strings.Fields(line))); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestOnlyFilesThatProgramsLoadCount(t *testing.T) {
	for want, names := range map[bool]string{
		true:  ".env .env.local .env.test .env.staging.local",
		false: ".envrc .env.example .env.local.Sample .env.bak .env.swp .env.local~ env",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsLoaded(name) != want {
				t.Errorf("%s counts: %v", name, !want)
			}
		}
	}
}

func variables(pairs string) map[string]string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return values
}

func TestConflicts(t *testing.T) {
	files := []File{
		{".env", variables("DB=real.db API=http://${SITE:-none}/v1 SITE=a")},
		{".env.local", variables("SITE=b")},
		{".env.test", variables("DB=test.db PATH=x HUGE=" + strings.Repeat("$API", 1000))},
	}
	for env, want := range map[string]string{
		"OTHER=1 PATH=/bin":                 "[]",
		"DB=mine.db":                        "[{DB .env}]",
		"DB=":                               "[{DB .env}]",
		"DB=test.db":                        "[{DB .env}]",
		"DB=real.db":                        "[{DB .env.test}]",
		"API=http://none/v1":                "[]",
		"DB=real.db API=http://b/v1 SITE=b": "[]", // as direnv leaves them
		"DB=mine.db API=http://b/v1 SITE=b": "[{DB .env}]",
		"HUGE=x API=" + strings.Repeat("x", 1<<17): "[{API .env} {HUGE .env.test}]",
	} {
		if got := fmt.Sprint(Conflicts(variables(env), files)); got != want {
			t.Errorf("%.50s: got %s, want %s", env, got, want)
		}
	}
}
