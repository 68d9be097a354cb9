package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

const maxPattern = 500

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
		if err := checkPath(text); err != nil {
			return "", hint.Wrap(err, `write it from the project's root, like "secrets/**" or "**/*.pem"`)
		}
		return path.Clean(text), nil
	})
}

func checkPath(text string) error {
	if len(text) > maxPattern || text != safetext.Line(text, maxPattern) {
		return fmt.Errorf("%s is too long, or has a control character", quote(text))
	}
	// The matcher would take a backslash for an escape, and a deny pattern would then match nothing.
	if strings.Contains(text, `\`) {
		return fmt.Errorf("%s has a backslash, and folders are separated by /", quote(text))
	}
	return protect.CheckPattern(text)
}

// noticeOddPatterns tells of a deny pattern that protects nothing because of a
// character that is easily overlooked. A name in the project may really have one.
func (c *Config) noticeOddPatterns(root string) {
	for _, pattern := range slices.Concat(c.Files.DenyRead, c.Files.DenyWrite) {
		names := strings.Split(pattern, "/")
		for i, name := range names {
			odd, remedy := textfile.Oddity(name), "type it again"
			if odd == "" && strings.Contains(name, ", ") && !strings.Contains(pattern, "{") {
				odd, remedy = "a comma", "put each pattern in quotes of its own"
			}
			if odd != "" && !exists(path.Join(root, path.Join(names[:i+1]...))) {
				c.notice(facts.OddDenyPattern{Quoted: quote(pattern), Oddity: odd, Advice: remedy})
				return
			}
		}
	}
}

// parsePrivate refuses a protected name such as .git. files.private needs no approval, so a cloned
// project could otherwise use it to get round the protection.
func parsePrivate(raw any) (string, error) {
	return fromString(raw, `"node_modules"`, func(text string) (string, error) {
		const remedy = `name each folder in full and from the project's root, like "node_modules" or "web/.next"`
		dir := path.Clean(text)
		if checkPath(text) != nil || dir == "." || strings.ContainsAny(dir, "*?") {
			return "", hint.Wrap(fmt.Errorf("%s is not a folder inside the project", quote(text)), remedy)
		}
		// A private folder decides what is found below it. One such as .yarn is refused only once it holds a protected name.
		if _, named := protect.Protected(dir); named || protect.Fold(path.Base(dir)) == ".github" {
			return "", hint.Wrap(fmt.Errorf("%s is protected, and so cannot be private", quote(text)), remedy)
		}
		return dir, nil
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
