package inject

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func TestCertificatesLastAndAreBounded(t *testing.T) {
	a := must(newAuthority())
	for _, name := range []string{host, "192.0.2.7", "2001:db8::7", strings.Repeat("long.", 30) + host} {
		leaf := must(x509.ParseCertificate(must(a.leaf(name)).Certificate[0]))
		for _, days := range []int{-7, 0, 1000} {
			if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: poolOf(a), CurrentTime: time.Now().AddDate(0, 0, days)}); err != nil {
				t.Errorf("%s after %d days: %v", name, days, err)
			}
		}
		if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: poolOf(must(newAuthority()))}); err == nil {
			t.Error("another sandbox trusts it")
		}
	}
	equal(t, "a second leaf", must(a.leaf(host)), must(a.leaf(host)))
	for i := range maxLeaves + 1 {
		must(a.leaf(fmt.Sprint(i, ".example.test")))
	}
	equal(t, "bounded", len(a.leaves) <= maxLeaves, true)
}

func TestRealClientsTrustTheCA(t *testing.T) {
	// Each script gets the relay's port, the CA's file and the placeholder.
	for tool, script := range map[string]string{
		"curl": `curl -q -sS --cacert "$2" --connect-to "::127.0.0.1:$1" -H "X-Key: $3" ` + site,
		"git": `git -c http.sslCAInfo="$2" -c "http.curloptResolve=` + host + `:$1:127.0.0.1" -c "http.extraHeader=X-Key: $3" \
			-c "http.extraHeader=Host: ` + host + `" ls-remote "` + site + `:$1/repo"`,
		"node": `NODE_EXTRA_CA_CERTS="$2" node -e 'const [port, key] = process.argv.slice(1)
require("https").get({host: "127.0.0.1", port, headers: {host: "` + host + `", "x-key": key}}, r => r.pipe(process.stdout))' "$1" "$3"`,
		"python3": `python3 -c 'import http.client, socket, ssl, sys
tls = ssl.create_default_context(cafile=sys.argv[2])
tls.verify_flags |= ssl.VERIFY_X509_STRICT
c = http.client.HTTPSConnection("` + host + `")
c.sock = tls.wrap_socket(socket.create_connection(("127.0.0.1", sys.argv[1])), server_hostname=c.host)
c.request("GET", "/", headers={"X-Key": sys.argv[3]})
print(c.getresponse().read())' "$@"`,
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(tool); err != nil {
				t.Skip(err)
			}
			g := newRig(t, false, true, func(w http.ResponseWriter, r *http.Request) {
				// This is also a list of git's references.
				fmt.Fprintf(w, "%040d\trefs/heads/%s\n", 1, r.Header.Get("X-Key"))
			})
			home := t.TempDir()
			ca := filepath.Join(home, "ca.pem")
			equal(t, "writing the CA", os.WriteFile(ca, g.in.CA(), 0o600), nil)
			_, port, _ := net.SplitHostPort(g.addr())
			cmd := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", port, ca, g.placeholder)
			cmd.Dir, cmd.Env = home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
			if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("refs/heads/"+g.placeholder)) {
				t.Fatalf("%v: %s", err, out)
			}
			equal(t, "X-Key", g.last().Header.Get("X-Key"), secret)
		})
	}
}

func TestGRPCKeepsItsMessagesAndTrailers(t *testing.T) {
	const value = "token0123456789"
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		key := metadata.ValueFromIncomingContext(stream.Context(), "x-key")
		if len(key) == 0 {
			return status.Error(codes.Unauthenticated, "no key")
		}
		for text := new(wrapperspb.StringValue); stream.RecvMsg(text) == nil; {
			// The message ends as the value begins, and must not wait for the next.
			if err := stream.SendMsg(wrapperspb.String(text.Value + key[0] + " tok")); err != nil {
				return err
			}
		}
		return status.Error(codes.NotFound, "none for "+key[0])
	}))
	g := newRig(t, true, true, server.ServeHTTP)
	g.target.Resolve = func(context.Context, Placeholder) (Value, error) { return NewValue(value) }
	conn := must(grpc.NewClient("passthrough:///"+g.addr(), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{ServerName: host, RootCAs: poolOf(g.in.authority)}))))
	defer conn.Close()

	got := new(wrapperspb.StringValue)
	equal(t, "an answer of trailers alone", status.Code(conn.Invoke(t.Context(), "/test.Echo/Echo", got, got)), codes.Unauthenticated)

	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-key", g.placeholder)
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test.Echo/Echo"))
	for _, text := range []string{"one ", "two "} {
		equal(t, "exchange", errors.Join(stream.SendMsg(wrapperspb.String(text)), stream.RecvMsg(got)), nil)
		equal(t, "message", got.Value, text+g.placeholder[:len(value)]+" tok")
	}
	equal(t, "CloseSend", stream.CloseSend(), nil)
	equal(t, "status", status.Convert(stream.RecvMsg(got)).Message(), "none for "+g.placeholder)
}

func TestCompressedGRPCMessagesAreWithheld(t *testing.T) {
	out, err := io.ReadAll(maskMessages(strings.NewReader("\x00\x00\x00\x00\x01a\x01\x00\x00\x00\x01b"), maskerFor(secret)))
	equal(t, "what passed", string(out), "\x00\x00\x00\x00\x01a")
	equal(t, "error", err, ErrUnreadable)
}
