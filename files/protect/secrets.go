package protect

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

var (
	envFiles = []string{".env", ".env.*", ".env-*", "*.env", ".envrc", ".dev.vars", ".dev.vars.*"}
	// examples are the words that mark a file as a template without real secrets, as in .env.example.
	examples = []string{"example", "sample", "template", "dist", "defaults", "schema"}
	keyFiles = []string{
		"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
		"*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore",
	}
	// credentialFiles hold logins, or settings among which people keep them.
	credentialFiles = []string{
		"*.tfvars", "*.tfvars.*", "*.tfstate", "*.tfstate.*", ".terraformrc", "*.tfrc", "*.tfrc.json",
		".netrc", "_netrc", ".git-credentials", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".vault-token", ".sentryclirc",
		".s3cfg", ".boto", ".dockercfg", "kubeconfig", "*.kubeconfig", ".credentials.json", ".secrets", "local.settings.json",
		".mcp.json", "mcp.json", "*mcp[-_]config.json", "*mcp[-_]settings.json", "claude_desktop_config.json", ".claude.json",
		"opencode.json", "opencode.jsonc", ".aider.conf.yml",
	}
	// credentialPaths are like credentialFiles, but have common names and are known by their folder.
	credentialPaths = []string{
		".aws/credentials", ".docker/config.json", ".kube/config", ".streamlit/secrets.toml", ".cargo/credentials.toml",
		".claude/settings.local.json", ".codex/config.toml", ".codex/auth.json", ".gemini/settings.json", ".gemini/oauth_creds.json",
	}
	// ordinaryJSON are opened often, and are never an account's key.
	ordinaryJSON = []string{
		"package.json", "*-lock.json", "npm-shrinkwrap.json", "[jt]sconfig*.json", "deno.json", ".*rc.json",
		"nx.json", "project.json", "turbo.json", "lerna.json", "angular.json", "biome.json",
	}
	// accountHints are in the names that people and cloud consoles give to an account's key.
	accountHints = []string{"account", "credential", "secret", "key", "adminsdk", "gcp", "gcloud", "google", "firebase"}
	// accountMarks each list the texts that, together, show a JSON file to be a login to a cloud.
	accountMarks = [][]string{
		{`"private_key"`, "PRIVATE KEY-----"}, {`"privateKey"`, "PRIVATE KEY-----"},
		{`"authorized_user"`, `"refresh_token"`}, {`"client_secret"`, `"auth_uri"`}, {`"clientSecret"`, `"activeDirectoryEndpointUrl"`},
	}
)

// IsSecret reports whether rel is an env file, a private key or a stored login. It calls
// content only if the name alone does not decide. It runs for every file that a command
// opens, so it reads a JSON file only if the name suggests a key.
func IsSecret(rel string, content func() ([]byte, error)) bool {
	// Most opens are of packages, and need no parsing.
	if strings.HasPrefix(rel, Packages+"/") {
		return false
	}
	at := parse(rel)
	if name := at.base(); path.Ext(name) == ".json" && !slices.ContainsFunc(accountHints, func(hint string) bool { return strings.Contains(name, hint) }) {
		content = func() ([]byte, error) { return nil, nil }
	}
	return at.secretReason(content) != ""
}

// secretReason says why an install may not read the file, or nothing if it may.
func (at parsedPath) secretReason(content func() ([]byte, error)) string {
	const key, secrets = "an install has no need of a private key", "an install has no need of your secrets"
	within, _ := at.protected()
	switch name := at.base(); {
	case at.inDependencies() || within.name == gitName:
	case matchesAny(keyFiles, name):
		return key
	case path.Ext(name) == ".pem" && !matchesAny(envFiles, name):
		// A .pem file may be just a certificate, which an install needs for a company's registry.
		if text, err := content(); err != nil || bytes.Contains(text, []byte("PRIVATE KEY")) || !bytes.Contains(text, []byte("-----BEGIN ")) {
			return key
		}
	case slices.ContainsFunc(strings.Split(name, "."), func(word string) bool { return slices.Contains(examples, word) }):
	case matchesAny(envFiles, name), matchesAny(credentialFiles, name):
		return secrets
	case slices.Contains(credentialPaths, strings.Join(at.parts[max(len(at.parts)-2, 0):], "/")):
		return secrets
	case path.Ext(name) == ".json" && !matchesAny(ordinaryJSON, name):
		// An account's key is small, so a file that is too large to read is not one.
		if text, err := content(); err == nil && isAccountKey(text) {
			return secrets
		}
	}
	return ""
}

func isAccountKey(text []byte) bool {
	return slices.ContainsFunc(accountMarks, func(marks []string) bool {
		return !slices.ContainsFunc(marks, func(mark string) bool { return !bytes.Contains(text, []byte(mark)) })
	})
}
