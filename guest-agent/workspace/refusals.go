//go:build linux

package workspace

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
)

// addToReport calls add once for each key. add reports whether its list had room.
func (c *Command) addToReport(key string, add func(*api.FileReport) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reported[key] || len(c.reported) >= maxCounted {
		return
	}
	c.reported[key] = true
	if c.report == nil {
		c.report = &api.FileReport{}
	}
	if !add(c.report) {
		c.report.More++
	}
}

// refuse reports a refusal, and returns the error for the caller.
func (c caller) refuse(refusal *api.Refusal) error {
	if strings.HasSuffix(refusal.GetPath(), "/index") && c.isReadOnlyGit() {
		return unix.EPERM
	}
	c.addToReport("refused "+refusal.GetPath(), func(report *api.FileReport) bool {
		if len(report.Refused) == maxReported {
			return false
		}
		report.Refused = append(report.Refused, &api.Refusal{
			Path: validUTF8(refusal.GetPath()), Read: refusal.GetRead(), Reason: refusal.GetReason(),
			Remedy: refusal.GetRemedy(), AllowWrite: validUTF8(refusal.GetAllowWrite()),
		})
		return true
	})
	if refusal.GetRead() {
		return unix.EACCES
	}
	return unix.EPERM
}

func (c *Command) scaffolded(rel string) {
	c.addToReport("scaffolded "+rel, func(report *api.FileReport) bool {
		if len(report.Scaffolded) == maxReported {
			return false
		}
		report.Scaffolded = append(report.Scaffolded, validUTF8(rel))
		return true
	})
}

// SecretsRead returns the first few secret files that the command has read.
func (c *Command) SecretsRead() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.secrets)
}

func (c *Command) readSecret(rel string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if rel = validUTF8(rel); len(c.secrets) < maxSecrets && !slices.Contains(c.secrets, rel) {
		c.secrets = append(c.secrets, rel)
	}
}

// validUTF8 makes a path fit for a message, which must be valid UTF-8.
func validUTF8(rel string) string { return strings.ToValidUTF8(rel, "?") }

// isReadOnlyGit reports whether the caller is `git status`, `diff` or `describe`. These try
// to refresh the index but work without doing so, so the refusal is not worth reporting.
func (c caller) isReadOnlyGit() bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", c.pid))
	args := strings.Split(string(line), "\x00")
	return strings.HasSuffix(args[0], "git") && slices.ContainsFunc(args, func(arg string) bool {
		return arg == "status" || arg == "diff" || arg == "describe"
	})
}
