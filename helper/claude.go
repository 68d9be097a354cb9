package helper

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/helper/guard"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/secrets/keyring"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// Claude Code lives in the sandbox's home, where any command of the project can
// change it. So the host keeps its fingerprint, and a changed one is installed anew.
const (
	claudeDir      = guest.Home + "/.local/share/fend-claude"
	claudeProgram  = claudeDir + "/bin/claude"
	claudeCache    = claudeDir + "/cache"
	claudeSettings = guest.Home + "/.claude.json"

	// The scripts use the image's programs alone, which no command can change.
	claudeFingerprint = `set -o pipefail; rm -rf ` + claudeCache + `; test -x ` + claudeProgram + ` &&
		tar -C ` + claudeDir + ` --sort=name --mtime=@0 --owner=0 --group=0 -cf - . | sha256sum`
	// Without the setting, Claude Code begins with a login that it does not need.
	claudeReset = `test -e ` + claudeSettings + ` || echo '{"hasCompletedOnboarding": true}' >` + claudeSettings + `
		test -L ` + claudeDir + ` || chmod -R u+rwX ` + claudeDir + `; rm -rf ` + claudeDir + ` && echo removed`
)

// claudeInstall reads no npmrc and no cache that another command could have written.
var claudeInstall = []string{
	"npm", "install", "--global", "--prefix", claudeDir, "--userconfig", "/dev/null", "--cache", claudeCache,
	"--no-audit", "--no-fund", "--no-update-notifier", "@anthropic-ai/claude-code",
}

func (s *server) CheckClaude(req *api.CheckClaudeRequest, stream api.Secrets_CheckClaudeServer) error {
	ctx := stream.Context()
	leave, err := s.gate.enter(req.GetCaller().GetVersion())
	if err != nil {
		return err
	}
	defer leave()
	c, err := s.locate(req.GetCaller())
	if err != nil {
		return err
	}
	if !req.GetInstalled() {
		if err := s.secrets.CheckClaude(ctx, keyring.For(c.env), c.env); err != nil {
			return err
		}
	}
	report := func(p cache.Progress) {
		progress, notice := splitProgress(p)
		response := &api.CheckClaudeResponse{Response: &api.CheckClaudeResponse_Progress{Progress: progress}}
		if notice != nil {
			response.Response = &api.CheckClaudeResponse_Notice{Notice: notice}
		}
		_ = stream.Send(response) // a failure ends the call's context
	}
	wanted, err := s.sandboxRequest(c, req.GetIsolation(), report)
	if err != nil {
		return err
	}
	// The sandbox that any command of the project would get, so that a running one will do.
	argv := []string{claudeProgram}
	if err := readNeeds(&wanted, c, argv); err != nil {
		return err
	}
	files, err := s.guards.Prepare(guard.Command{Project: c.Project, Search: s.search(req.GetCaller()), Env: c.env, Argv: argv, Files: wanted.Config.Files})
	if err != nil {
		return err
	}
	wanted.Shares = sharesOf(files)
	lease, err := s.sandboxes.Acquire(ctx, wanted)
	if err != nil {
		return err
	}
	defer lease.Release()
	plan, err := s.planClaude(ctx, lease, s.state.Dir(c.Root), req.GetInstalled(), report)
	if err != nil {
		return err
	}
	return stream.Send(&api.CheckClaudeResponse{Response: &api.CheckClaudeResponse_Plan{Plan: plan}})
}

func (s *server) planClaude(ctx context.Context, lease *sandbox.Lease, stateDir string, installed bool, report func(cache.Progress)) (*api.ClaudePlan, error) {
	plan := &api.ClaudePlan{Program: claudeProgram}
	fingerprint, err := firstWordOf(ctx, lease, claudeFingerprint)
	switch {
	case err != nil:
		return nil, err
	case installed && fingerprint == "":
		return nil, hint.Wrap(errors.New("the install of Claude Code left no program to run"), "check that your registry serves @anthropic-ai/claude-code")
	case installed:
		return plan, s.secrets.TrustProgram(stateDir, fingerprint)
	}
	if trusted, err := s.secrets.TrustsProgram(stateDir, fingerprint); trusted || err != nil {
		return plan, err
	}
	if fingerprint != "" {
		cache.Notify(report, "the sandbox's Claude Code is not the one that fend installed")
	}
	if removed, err := firstWordOf(ctx, lease, claudeReset); err != nil {
		return nil, err
	} else if removed == "" {
		return nil, hint.Wrap(errors.New(claudeDir+" in the sandbox cannot be removed"), "start afresh with `fend clean`")
	}
	cache.Notify(report, "installing Claude Code in this project's sandbox")
	plan.Install = claudeInstall
	return plan, nil
}

// firstWordOf runs a script of fend's own in the sandbox, with no network. It
// returns "" if the script fails.
func firstWordOf(ctx context.Context, lease *sandbox.Lease, script string) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	agent, err := lease.Exec(ctx)
	if err != nil {
		return "", lease.Explain(err)
	}
	// If this fails, Recv says why.
	_ = agent.Send(&control.ExecRequest{Request: &control.ExecRequest_Start{Start: &control.ExecStart{
		Id: rand.Text(), Argv: [][]byte{[]byte("/bin/bash"), []byte("--norc"), []byte("-c"), []byte(script)},
		Env: [][]byte{[]byte("PATH=/usr/bin:/bin")}, Dir: guest.Workspace, Umask: 0o022, Link: uint32(guest.SharedLink),
		Stdio: &api.Stdio{Stdin: api.Stdio_KIND_NULL, Stderr: api.Stdio_KIND_NULL},
	}}})
	const longest = 128
	var printed []byte
	for {
		output, err := agent.Recv()
		switch {
		case err != nil:
			return "", lease.Explain(err)
		case output.GetExit().GetStatus() != 0:
			return "", nil
		case output.GetExit() != nil:
			word, _, _ := strings.Cut(strings.TrimSpace(string(printed)), " ")
			return word, nil
		}
		printed = append(printed, output.GetStdout()...)
		printed = printed[:min(len(printed), longest)]
	}
}
