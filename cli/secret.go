package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

func (a *app) secretCommand() *cobra.Command {
	return group("secret", "Keep tokens in the system's keyring, and out of the sandbox",
		a.secretSetCommand(), a.secretListCommand(), a.secretRemoveCommand(), a.secretRevokeCommand(), a.secretImportCommand())
}

// takesName is takes(1, 1) with an error that does not repeat what may be a value.
func takesName(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return hint.Wrap(fmt.Errorf("%s takes one name, and never a value", cmd.CommandPath()),
			"`fend secret set NAME --host HOST` asks for the value, or reads it from stdin; give each host its own --host")
	}
	return takes(1, 1)(cmd, args)
}

func (a *app) secretSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME --host HOST…", Short: "Store a token, read from stdin or a hidden prompt", Args: takesName,
		Example: "  fend secret set API_TOKEN --host api.example.com\n  gh auth token | fend secret set GITHUB_TOKEN --host api.github.com",
	}
	hosts := cmd.Flags().StringSlice("host", nil, "a `HOST`, HOST:PORT or *.DOMAIN that may receive it; repeat it for more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := &api.SetSecretRequest{Name: strings.ToValidUTF8(args[0], "?")}
		for _, host := range *hosts {
			request.Hosts = append(request.Hosts, strings.ToValidUTF8(host, "?"))
		}
		var stored *api.Secret
		set := func(ctx context.Context, helper *api.Client, caller *api.Caller) (err error) {
			request.Caller = caller
			stored, err = helper.SetSecret(ctx, request)
			return err
		}
		// Check the name and the hosts first, so that nobody types a value in vain.
		if err := a.call(cmd.Context(), set); err != nil {
			return err
		}
		value, err := a.readValue(args[0])
		if err != nil {
			return err
		}
		request.Value = append([]byte{}, value...)
		if err := a.call(cmd.Context(), set); err != nil {
			return err
		}
		a.say.notices(&api.Notice{
			Text: fmt.Sprintf("stored %s, for %s only", stored.GetName(), strings.Join(stored.GetHosts(), ", ")),
			Hint: fmt.Sprintf("use it with `fend --secret %[1]s COMMAND`, or put secrets = [%[1]q] in .fend.toml", stored.GetName()),
		})
		return nil
	}
	return cmd
}

func (a *app) secretListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show the secrets' names and hosts, and who may use them unasked", Args: takes(0, 0)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		list, err := helper.ListSecrets(ctx, &api.ListSecretsRequest{Caller: caller})
		if err != nil {
			return err
		}
		type entry struct {
			Name     string   `json:"name"`
			Hosts    []string `json:"hosts"`
			Registry string   `json:"registry"`
			Projects []string `json:"projects"`
		}
		entries, rows := []entry{}, [][]string{{"NAME", "SENT TO", "ALWAYS ALLOWED IN"}}
		for _, s := range list.GetSecrets() {
			entries = append(entries, entry{s.GetName(), s.GetHosts(), s.GetRegistry(), orEmpty(s.GetProjects())})
			rows = append(rows, []string{s.GetName(), cmp.Or(s.GetRegistry(), strings.Join(s.GetHosts(), ", ")), cmp.Or(strings.Join(s.GetProjects(), ", "), "-")})
		}
		switch {
		case *asJSON:
			return writeJSON(a.out, map[string]any{"secrets": entries})
		case len(entries) == 0:
			a.say.notices(&api.Notice{Text: "no secret is stored", Hint: "add one with `fend secret set NAME --host HOST` or `fend secret import-npmrc`"})
			return nil
		}
		return table(a.out, rows)
	})
	return cmd
}

func (a *app) secretRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm NAME", Short: "Delete a secret from the keyring", Args: takesName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
				_, err := helper.RemoveSecret(ctx, &api.RemoveSecretRequest{Caller: caller, Name: strings.ToValidUTF8(args[0], "?")})
				if err == nil {
					a.say.notef("removed %s", args[0])
				}
				return err
			})
		},
	}
}

func (a *app) secretRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: `Withdraw this project's "always", so that it must ask again`, Args: takesName}
	all := cmd.Flags().Bool("all", false, "withdraw it from every project")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			revoked, err := helper.RevokeSecret(ctx, &api.RevokeSecretRequest{Caller: caller, Name: strings.ToValidUTF8(args[0], "?"), All: *all})
			if err != nil {
				return err
			}
			for _, project := range revoked.GetProjects() {
				a.say.notef("%s must ask again before it uses %s", project, args[0])
			}
			if len(revoked.GetProjects()) == 0 {
				a.say.notices(&api.Notice{Text: "there was no approval to withdraw", Hint: "`fend secret list` shows the projects that have one"})
			}
			return nil
		})
	}
	return cmd
}

func (a *app) secretImportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "import-npmrc", Short: "Copy the registry tokens of your ~/.npmrc into the keyring", Args: takes(0, 0),
		RunE: a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			imported, err := helper.ImportNpmrc(ctx, &api.ImportNpmrcRequest{Caller: caller})
			if err != nil {
				return err
			}
			a.say.notices(imported.GetNotices()...)
			for _, secret := range imported.GetSecrets() {
				a.say.notef("stored %s, for reads from %s", secret.GetName(), secret.GetRegistry())
			}
			a.say.notices(&api.Notice{
				Text: "each project asks before its first use; your npm configuration is unchanged",
				Hint: "where nobody can answer, consent with `fend --secret NAME npm ci`",
			})
			return nil
		}),
	}
}
