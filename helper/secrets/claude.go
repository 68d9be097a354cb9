package secrets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os/user"
	"path/filepath"
	"time"

	"github.com/fend-dev/fend/helper/secrets/keyring"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/inject"
)

// claudeSecret is where Claude Code's token goes, and the variable that it reads.
var claudeSecret = Secret{Name: "CLAUDE_CODE_OAUTH_TOKEN", Hosts: []string{"api.anthropic.com:443"}}

// claudeModelPath is where Claude Code talks to its model.
const claudeModelPath = "/v1/messages"

// modelAPI returns path on each of a token's hosts.
func modelAPI(hosts []netpolicy.Rule, path string) ([]netpolicy.PathRule, error) {
	var texts []string
	for _, host := range hosts {
		texts = append(texts, host.String()+path)
	}
	return netpolicy.ParsePathRules(texts)
}

const claudeOtherWay = "or store the token of `claude setup-token` with `fend secret set CLAUDE_CODE_OAUTH_TOKEN --host api.anthropic.com`"

// claudeLogin reads the token of Claude Code's own login on the host. It never
// refreshes it: that would end the login that Claude Code holds.
func claudeLogin(ctx context.Context, ring keyring.Keyring, env environ.Env, now time.Time) (inject.Value, error) {
	item := keyring.Item{Service: "Claude Code-credentials", Account: loginName(env)}
	dir := env["CLAUDE_CONFIG_DIR"]
	if dir != "" {
		sum := sha256.Sum256([]byte(dir))
		item.Service += fmt.Sprintf("-%x", sum[:4])
	}
	kept, ringErr := ring.Get(ctx, item)
	var filed []byte
	// A relative path would be the helper's, not the caller's.
	if dir = cmp.Or(dir, filepath.Join(env["HOME"], ".claude")); filepath.IsAbs(dir) {
		filed, _ = textfile.Load(filepath.Join(dir, ".credentials.json"), 1<<20) // then it is no login
	}

	expired := false
	for _, text := range [][]byte{kept, filed} {
		var stored struct {
			Login struct {
				AccessToken string  `json:"accessToken"`
				ExpiresAt   float64 `json:"expiresAt"` // Unix time in milliseconds
			} `json:"claudeAiOauth"`
		}
		switch login := &stored.Login; {
		case json.Unmarshal(text, &stored) != nil || login.AccessToken == "":
		case login.ExpiresAt != 0 && !now.Before(time.UnixMilli(int64(login.ExpiresAt))):
			expired = true
		default:
			return newValue(claudeSecret.Name, login.AccessToken)
		}
	}
	switch {
	case expired:
		return inject.Value{}, hint.Wrap(errors.New("your login to Claude Code has expired"), "run `claude` once outside fend, which renews it or lets you /login; "+claudeOtherWay)
	case errors.Is(ringErr, keyring.ErrLocked):
		return inject.Value{}, fmt.Errorf("read your login to Claude Code: %w", ringErr)
	}
	return inject.Value{}, hint.Wrap(errors.New("you are not logged in to Claude Code on this machine"), "run `claude` outside fend and type /login; "+claudeOtherWay)
}

func loginName(env environ.Env) string {
	if name := cmp.Or(env["USER"], env["LOGNAME"]); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
}
