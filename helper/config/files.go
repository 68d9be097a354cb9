package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

// Files is what commands may do in the project folder. Its patterns and paths
// are relative to the project's root.
type Files struct {
	DenyRead, DenyWrite, AllowWrite []string
	AllowGit                        bool
	// Private are the folders that are kept on the sandbox's disk.
	Private []string
}

// Ports is what becomes of the ports that commands listen on.
type Ports struct {
	Forward bool
}

// Watch is how changes on the host reach watchers in the sandbox.
type Watch struct {
	// Mode is "auto", "native" or "polling".
	Mode         string
	PollInterval time.Duration
}

func parsePattern(raw any) (string, error) {
	return fromString(raw, `"secrets/**"`, func(text string) (string, error) {
		return path.Clean(text), nil
	})
}

func parsePrivate(raw any) (string, error) {
	return fromString(raw, `"node_modules"`, func(text string) (string, error) {
		if text == "" || strings.ContainsAny(text, "*?[") {
			return "", hint.Wrap(errors.New("not the path of a folder"), `name each folder in full, like "node_modules"`)
		}
		return path.Clean(text), nil
	})
}

func parsePollInterval(raw any) (time.Duration, error) {
	const least, most = 10, 60_000
	n, ok := raw.(int64)
	if !ok {
		return 0, wrongType(raw, "a whole number", "500, without quotes")
	}
	if n < least || n > most {
		return 0, hint.Wrap(fmt.Errorf("%d is out of range", n), "choose from %d to %d", least, most)
	}
	return time.Duration(n) * time.Millisecond, nil
}

func widensAllowWrite(user *Config, pattern string) string {
	if slices.Contains(user.Files.AllowWrite, pattern) {
		return ""
	}
	return "let commands change " + quote(pattern) + ", even where your machine runs or trusts it"
}

func widensAllowGit(user *Config, allow bool) string {
	if !allow || user.Files.AllowGit {
		return ""
	}
	return "let every command but an install make commits and move branches"
}

func widensForward(user *Config, forward bool) string {
	if !forward || user.Ports.Forward {
		return ""
	}
	return "offer the ports that commands listen on at your localhost"
}
