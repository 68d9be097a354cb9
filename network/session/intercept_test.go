package session

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/secrets"
)

// bound is among the names in the certificate of httptest.
const bound = "example.com"

// serveBound starts the bound host, and returns a command that has a secret for it.
func (r *rig) serveBound(received chan<- string) Command {
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		received <- request.Header.Get("Authorization")
	}))
	r.Cleanup(server.Close)
	r.world.Name(bound, "198.51.100.9")
	r.world.Serve("198.51.100.9:443", func(conn *net.TCPConn) {
		if onward, err := net.Dial("tcp", server.Listener.Addr().String()); err == nil {
			defer onward.Close()
			go io.Copy(conn, onward) //nolint:errcheck // it ends with either connection
			_, _ = io.Copy(onward, conn)
		}
	})
	access, err := secrets.In(r.TempDir()).Open(r.Context(), secrets.Command{Flags: []string{"TOKEN@" + bound}, Env: environ.Env{"TOKEN": "real-value"}})
	if err != nil {
		r.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return Command{ID: "first", Tokens: access.Tokens, Roots: func() *x509.CertPool { return roots }}
}

func TestAPlaceholderDiesOnAConnectionThatOutlivesItsCommand(t *testing.T) {
	r, received := newRig(t), make(chan string, 2)
	command := r.serveBound(received)
	first := r.begin(command, "allow")
	// With its owner unknown, the connection stays open for the second command.
	r.begin(Command{ID: "second", Roots: command.Roots}, "allow")
	raw, err := r.guest.Dial(r.Context(), guest.SharedLink, "tcp", bound+":443")
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.network.CA())
	conn := tls.Client(raw, &tls.Config{ServerName: bound, RootCAs: roots})
	answers := bufio.NewReader(conn)
	send := func(p inject.Placeholder) string {
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nAuthorization: %s\r\n\r\n", bound, p)
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(text))
	}

	if got := send(command.Tokens[0].Placeholder); got != "200 " || <-received != "real-value" {
		t.Fatalf("while it runs: %s", got)
	}
	first.End()
	if got := send(command.Tokens[0].Placeholder); !strings.HasPrefix(got, "403") || !strings.Contains(got, "ended with its command") || len(received) > 0 {
		t.Errorf("after its end: %s", got)
	}
	r.wantLog(bound+":443 +secret TOKEN: --secret", bound+":443 -secret TOKEN: the placeholder ended with its command")
}

func TestATokenHasTheScopesOfItsRegistries(t *testing.T) {
	registries := []Registry{
		{URL: "https://a.example.test/npm/"}, {URL: "https://a.example.test/private/", Scope: "@one"}, {URL: "https://b.example.test/x/", Scope: "@two"},
		{URL: "https://c.example.test/odd%2e%2e/"},
	}
	var tokens []*secrets.Token
	for _, url := range []string{"https://a.example.test/private/", "https://b.example.test/files/", "https://unused.example.test/"} {
		tokens = append(tokens, &secrets.Token{Secret: secrets.Secret{Registry: url}})
	}
	var got []string
	for _, s := range sourcesOf(registries, tokens)[3:] {
		got = append(got, s.URL()+s.scope)
	}
	if want := "[https://c.example.test/ https://a.example.test/private/@one https://b.example.test/files/@two]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
