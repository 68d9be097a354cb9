package helper

import (
	"context"
	"errors"
	"fmt"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/secrets"
	"github.com/fend-dev/fend/helper/secrets/keyring"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

func keyringOf(from *api.Caller) keyring.Keyring {
	return keyring.For(environ.Parse(toStrings(from.GetEnviron())))
}

func secretMessage(secret secrets.Secret) *api.Secret {
	return &api.Secret{Name: secret.Name, Hosts: secret.Hosts, Registry: secret.Registry}
}

func (s *server) SetSecret(ctx context.Context, req *api.SetSecretRequest) (*api.Secret, error) {
	secret, err := secrets.New(req.GetName(), req.GetHosts()...)
	if err == nil && req.Value != nil {
		err = s.secrets.Set(ctx, keyringOf(req.GetCaller()), secret, string(req.GetValue()))
	}
	return secretMessage(secret), err
}

func (s *server) ListSecrets(context.Context, *api.ListSecretsRequest) (*api.ListSecretsResponse, error) {
	stored, err := s.secrets.List()
	response, projects := &api.ListSecretsResponse{}, s.state.List()
	for _, secret := range stored {
		message := secretMessage(secret)
		for _, record := range projects {
			// Grants that cannot be read approve nothing.
			if granted, _ := s.secrets.Granted(s.state.Dir(record.Project), secret); granted {
				message.Projects = append(message.Projects, validText(record.Project))
			}
		}
		response.Secrets = append(response.Secrets, message)
	}
	return response, err
}

func (s *server) RemoveSecret(ctx context.Context, req *api.RemoveSecretRequest) (*api.RemoveSecretResponse, error) {
	if err := s.secrets.Remove(ctx, keyringOf(req.GetCaller()), req.GetName()); err != nil {
		return nil, err
	}
	_, err := s.revoke(req.GetCaller(), req.GetName(), true)
	return &api.RemoveSecretResponse{}, err
}

func (s *server) RevokeSecret(_ context.Context, req *api.RevokeSecretRequest) (*api.RevokeSecretResponse, error) {
	projects, err := s.revoke(req.GetCaller(), req.GetName(), req.GetAll())
	if err == nil && len(projects) == 0 {
		// A mistyped name must not pass for a secret that is now safe.
		_, err = s.secrets.Find(req.GetName())
	}
	return &api.RevokeSecretResponse{Projects: projects}, err
}

func (s *server) revoke(from *api.Caller, name string, all bool) ([]string, error) {
	return s.eachProject(from, all, func(root string) (bool, error) { return s.secrets.Revoke(s.state.Dir(root), name) })
}

func (s *server) ImportNpmrc(ctx context.Context, req *api.ImportNpmrcRequest) (*api.ImportNpmrcResponse, error) {
	c, err := s.locateAnywhere(req.GetCaller())
	if err != nil {
		return nil, err
	}
	tokens, notices, err := config.NpmTokens(c.env, c.Root)
	if err != nil {
		return nil, err
	}
	if len(tokens) == 0 {
		err := errors.New("your npm configuration has no token to import")
		for _, text := range notices {
			err = fmt.Errorf("%w\n%s", err, text)
		}
		return nil, hint.Wrap(err, "run `npm login` outside fend, or put //HOST/:_authToken=TOKEN in ~/.npmrc")
	}
	response := &api.ImportNpmrcResponse{}
	for _, text := range notices {
		response.Notices = append(response.Notices, &api.Notice{Text: validText(text)})
	}
	for _, token := range tokens {
		secret, err := s.secrets.ForRegistry(token.Registry, token.Basic)
		if err == nil {
			err = s.secrets.Set(ctx, keyring.For(c.env), secret, token.Value())
		}
		if err != nil {
			return nil, err
		}
		response.Secrets = append(response.Secrets, secretMessage(secret))
	}
	return response, nil
}
