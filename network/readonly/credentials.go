package readonly

import (
	"net/http"
	"slices"
	"strings"

	"github.com/fend-dev/fend/network/inject"
)

var (
	// credentialWords mark a header as a credential's, wherever they are in its name.
	credentialWords = []string{"auth", "token", "key", "secret", "pass", "cookie", "credential", "signature", "jwt"}
	// notCredentials contain one of credentialWords, but are not credentials.
	notCredentials = []string{"Idempotency-Key", "Npm-Auth-Type", "Sec-Websocket-Key"}

	// credentialParameters must match a query parameter's whole name, since "page_token" is
	// not a credential. The signature of a signed URL is allowed, because downloads are often
	// redirected to such URLs.
	credentialParameters = []string{
		"accesskey", "accesstoken", "apikey", "apitoken", "auth", "authorization", "authtoken", "bearertoken", "clientsecret",
		"jobtoken", "key", "oauthtoken", "password", "privatetoken", "secret", "subscriptionkey", "token",
	}
)

// Credentials returns the placeholders that r carries where the gateway replaces
// them, and whether it carries any other credential.
func Credentials(r *http.Request) (placeholders []inject.Placeholder, other bool) {
	for name, lines := range r.Header {
		lower := strings.ToLower(name)
		forCredential := !slices.Contains(notCredentials, name) &&
			slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(lower, word) })
		for _, line := range lines {
			if p, ok := inject.SolePlaceholder(name, line); ok {
				placeholders = append(placeholders, p)
			} else if forCredential && line != "" {
				other = true
			}
		}
	}
	return placeholders, other || queryHas(r.URL, credentialParameters...)
}
