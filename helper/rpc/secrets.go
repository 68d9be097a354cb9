package rpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/fend-dev/fend/ecosystem/userconfig"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/secrets"
	"github.com/fend-dev/fend/secrets/agents"
	"github.com/fend-dev/fend/secrets/keyring"
)

type secretsService struct {
	api.UnimplementedSecretsServer
	*Backend
}

func keyringOf(from *api.Caller) keyring.Keyring {
	return keyring.For(caller.Env(from))
}

func secretMessage(secret secrets.Secret) *api.Secret {
	return &api.Secret{Name: secret.Name, Hosts: secret.Hosts, Registry: secret.Registry}
}

func (s secretsService) SetSecret(ctx context.Context, req *api.SetSecretRequest) (*api.Secret, error) {
	secret, err := secrets.New(req.GetName(), req.GetHosts()...)
	if err == nil && req.Value != nil {
		err = s.Secrets.Set(ctx, keyringOf(req.GetCaller()), secret, string(req.GetValue()))
	}
	return secretMessage(secret), err
}

func (s secretsService) ListSecrets(context.Context, *api.ListSecretsRequest) (*api.ListSecretsResponse, error) {
	stored, err := s.Secrets.List()
	response, projects := &api.ListSecretsResponse{}, s.State.List()
	for _, secret := range stored {
		message := secretMessage(secret)
		for _, record := range projects {
			// Grants that cannot be read approve nothing.
			if granted, _ := s.Secrets.Granted(s.State.Dir(record.Project), secret); granted {
				message.Projects = append(message.Projects, wire.Text(record.Project))
			}
		}
		response.Secrets = append(response.Secrets, message)
	}
	return response, err
}

func (s secretsService) RemoveSecret(ctx context.Context, req *api.RemoveSecretRequest) (*api.RemoveSecretResponse, error) {
	if err := s.Secrets.Remove(ctx, keyringOf(req.GetCaller()), req.GetName()); err != nil {
		return nil, err
	}
	_, err := s.revoke(req.GetCaller(), req.GetName(), true)
	return &api.RemoveSecretResponse{}, err
}

func (s secretsService) RevokeSecret(_ context.Context, req *api.RevokeSecretRequest) (*api.RevokeSecretResponse, error) {
	projects, err := s.revoke(req.GetCaller(), req.GetName(), req.GetAll())
	if err == nil && len(projects) == 0 {
		// Fail for a mistyped name, or the user would believe that the real secret was revoked.
		_, err = s.Secrets.Find(req.GetName())
	}
	return &api.RevokeSecretResponse{Projects: projects}, err
}

func (s secretsService) revoke(from *api.Caller, name string, all bool) ([]string, error) {
	return s.Callers.EachProject(from, all, func(root string) (bool, error) { return s.Secrets.Revoke(s.State.Dir(root), name) })
}

func (s secretsService) ImportNpmrc(ctx context.Context, req *api.ImportNpmrcRequest) (*api.ImportNpmrcResponse, error) {
	c, err := s.Callers.LocateIfAny(req.GetCaller())
	if err != nil {
		return nil, err
	}
	tokens, notices, err := userconfig.NpmTokens(c.Env, c.Root)
	if err != nil {
		return nil, err
	}
	if len(tokens) == 0 {
		err := errors.New("your npm configuration has no token to import")
		for _, text := range facts.Texts(notices) {
			err = fmt.Errorf("%w\n%s", err, text)
		}
		return nil, hint.Wrap(err, "run `npm login` outside fend, or put //HOST/:_authToken=TOKEN in ~/.npmrc")
	}
	response := &api.ImportNpmrcResponse{Notices: wire.Notices(notices)}
	for _, token := range tokens {
		secret, err := s.Secrets.ForRegistry(token.Registry, token.Basic)
		if err == nil {
			err = s.Secrets.Set(ctx, keyring.For(c.Env), secret, token.Value())
		}
		if err != nil {
			return nil, err
		}
		response.Secrets = append(response.Secrets, secretMessage(secret))
	}
	return response, nil
}

// CheckClaude checks that Claude Code would get a token. It installs nothing, since Run does that at the
// first use.
func (s secretsService) CheckClaude(req *api.CheckClaudeRequest, stream api.Secrets_CheckClaudeServer) error {
	env := caller.Env(req.GetCaller())
	if _, err := s.Secrets.Open(stream.Context(), secrets.Command{Env: env, Keyring: keyring.For(env), Agent: agents.Named(agents.Claude)}); err != nil {
		return err
	}
	return stream.Send(&api.CheckClaudeResponse{Response: &api.CheckClaudeResponse_Plan{Plan: &api.ClaudePlan{Program: agents.Claude}}})
}
