package agents

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/secrets/keyring"
)

// A Login is a JSON document in which an agent on the host keeps a token.
// Fields of it are named by their keys, with dots between.
type Login struct {
	// Keychain is the service of the keyring's item, if there may be one. That comes before the file.
	Keychain string
	// File is in the folder that DirVariable names, else in Dir below the user's home.
	DirVariable, Dir, File string
	// Token is the token's field. Expiry, in Unix milliseconds, is needless for a JWT.
	Token, Expiry string
	// Facts names the other fields that the agent needs. They reach the sandbox, so they must not be
	// secrets. A JWT among them has its signature removed, which makes it useless as a token.
	Facts map[string]string
}

// Why a login gives no token.
var (
	ErrNoLogin = errors.New("there is no login")
	ErrExpired = errors.New("the login has expired")
)

// Read returns the token, and the values of [Login.Facts]. It never refreshes a
// token, since that could end the login that the host's agent holds.
func (l *Login) Read(ctx context.Context, ring keyring.Keyring, env environ.Env, now time.Time) (token string, facts map[string]string, err error) {
	var kept, filed []byte
	var ringErr error
	dir := env[l.DirVariable]
	if l.Keychain != "" {
		item := keyring.Item{Service: l.Keychain, Account: loginName(env)}
		if sum := sha256.Sum256([]byte(dir)); dir != "" {
			item.Service += fmt.Sprintf("-%x", sum[:4])
		}
		kept, ringErr = ring.Get(ctx, item)
	}
	// A relative path would be the helper's, not the caller's.
	if dir = cmp.Or(dir, filepath.Join(env["HOME"], l.Dir)); filepath.IsAbs(dir) {
		filed, _ = textfile.Load(filepath.Join(dir, l.File), 1<<20) // an unreadable file counts as no login
	}

	if err = ErrNoLogin; errors.Is(ringErr, keyring.ErrLocked) {
		err = ringErr
	}
	for _, text := range [][]byte{kept, filed} {
		if token = field[string](text, l.Token); token == "" {
			continue
		}
		if expiry := cmp.Or(field[float64](text, l.Expiry), 1000*field[float64](jwtClaims(token), "exp")); expiry != 0 && !now.Before(time.UnixMilli(int64(expiry))) {
			err = ErrExpired
			continue
		}
		facts = map[string]string{}
		for name, path := range l.Facts {
			facts[name] = unsigned(field[string](text, path))
		}
		return token, facts, nil
	}
	return "", nil, err
}

// field returns the zero value if the document has no such field, or is no JSON.
func field[T any](document []byte, path string) T {
	var value any
	_ = json.Unmarshal(document, &value)
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	typed, _ := value.(T)
	return typed
}

func jwtClaims(token string) (claims []byte) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		claims, _ = base64.RawURLEncoding.DecodeString(parts[1])
	}
	return claims
}

func unsigned(text string) string {
	if strings.Count(text, ".") < 2 {
		return text
	}
	parts := strings.SplitN(text, ".", 3)
	return parts[0] + "." + parts[1] + ".unsigned"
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
