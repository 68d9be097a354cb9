//go:build linux

package secrets_test

import (
	"bufio"
	"crypto/sha1" //nolint:gosec // the WebSocket handshake has it
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func echoAuthorization(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Echo", r.Header.Get("Authorization"))
	fmt.Fprintln(w, r.Header.Get("Authorization"))
}

func TestOnlyTheBoundHostGetsTheValue(t *testing.T) {
	t.Parallel()
	harness.EachDriver(t, func(t *testing.T, driver harness.Driver) {
		p := newProject(t, driver, nil)
		mocknet.ChooseModeLog(t, p.User)
		api, other := mocknet.NewServer(t, "api"), mocknet.NewServer(t, "other")
		api.Handle("/echo", echoAuthorization)
		api.Handle("/away", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://"+other.Name+"/redirected", http.StatusFound)
		})
		value, control := p.setToken(t, api.Name), newValue()

		// All that the command can see goes to the sandbox's disk, the control included.
		seen := p.sh(t, `set -e; {
			`+bearer("-i https://"+api.Name+"/echo --next --location-trusted -H \"Authorization: Bearer $TOKEN\" https://"+api.Name+"/away")+`
			`+bearer("http://"+api.Name+"/plain https://"+other.Name+"/direct")+`
			env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /run/fend/npmrc 2>/dev/null || true
			} | tee ~/seen; sync`, "--secret", "TOKEN", "-e", "CONTROL="+control).Expect(t, 0).Stdout
		harness.Contains(t, seen, "TOKEN="+placeholder, "x-echo: Bearer "+placeholder, "\nBearer "+placeholder, control)
		harness.Lacks(t, seen, value)

		for _, request := range api.Requests() {
			got := request.Header.Get("Authorization")
			harness.Equal(t, "the value reached "+request.URI, got == "Bearer "+value, request.TLS)
		}
		harness.Equal(t, "requests to the bound host", len(api.Requests()), 3)
		harness.Contains(t, all(other), "/redirected", "/direct", placeholder)
		harness.Lacks(t, all(other)+api.Received(), value)
		harness.Equal(t, "the log", slices.Compact(p.secretRows(t, "TOKEN"))[0], "allowed "+api.Name+": secret TOKEN: --secret")

		p.Must(t, "daemon", "stop")
		disk := map[harness.Driver]string{harness.Process: "seen", harness.QEMU: "disk.img"}[driver]
		if found := filesWith(t, p.Dir, control); len(found) != 1 || filepath.Base(found[0]) != disk {
			t.Fatalf("the search must find what the guest did write, in %s alone; it found %v", disk, found)
		}
		harness.Equal(t, "files with the value", fmt.Sprint(filesWith(t, p.Dir, value)), "[]")
	})
}

func TestProtocolsKeepWorking(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	mocknet.ChooseModeLog(t, p.User)
	api, other := mocknet.NewServer(t, "api"), mocknet.NewServer(t, "other")
	value := p.setToken(t, api.Name)
	run := func(t *testing.T, script string) harness.Result {
		t.Helper()
		return p.sh(t, script, "--secret", "TOKEN")
	}

	t.Run("HTTP/1.1 and HTTP/2", func(t *testing.T) {
		for flag, version := range map[string]string{"--http1.1": "1.1", "--http2": "2"} {
			run(t, bearer(flag+" -w %{http_version} https://"+api.Name)).Prints(t, "ok"+version)
			harness.Equal(t, flag, lastAuthorization(t, api), "Bearer "+value)
		}
	})
	t.Run("Basic auth", func(t *testing.T) {
		run(t, `curl -sS -u "ada:$TOKEN" https://`+api.Name).Prints(t, "ok")
		harness.Equal(t, "header", lastAuthorization(t, api), "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:"+value)))
	})
	t.Run("a large answer arrives whole before the connection closes", func(t *testing.T) {
		api.Handle("/large", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 8<<20)) })
		run(t, bearer("--http1.0 https://"+api.Name+"/large | wc -c")).Prints(t, fmt.Sprintln(8<<20))
	})
	t.Run("events arrive as they are sent", func(t *testing.T) {
		for _, flags := range [][]string{{"--secret", "TOKEN"}, nil} {
			path, seen := fmt.Sprint("/events", len(flags)), make(chan struct{})
			api.Handle(path, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(w, "data: first\n\n")
				_ = http.NewResponseController(w).Flush()
				select {
				case <-seen:
					fmt.Fprint(w, "data: last\n\n")
				case <-r.Context().Done():
				}
			})
			job := p.Start(t, append(flags, "bash", "-c", bearer("-N https://"+api.Name+path))...).Await(t, "data: first\n\n")
			close(seen)
			job.Wait(t).Prints(t, "data: first\n\ndata: last\n\n")
		}
	})
	t.Run("WebSocket", func(t *testing.T) {
		api.Handle("/socket", greetOverWebSocket)
		script := `const s = new WebSocket("wss://` + api.Name + `/socket", {headers: {authorization: process.env.TOKEN}});
			s.onmessage = m => { console.log(m.data === process.env.TOKEN); process.exit() }`
		p.Run(t, "--secret", "TOKEN", "node", "--experimental-websocket", "--no-warnings", "-e", script).Prints(t, "true\n")
		harness.Equal(t, "header", lastAuthorization(t, api), value)
	})
	t.Run("other protocols to the bound host are left alone", func(t *testing.T) {
		api.ServeTCP(t, 22, func(conn net.Conn) {
			fmt.Fprintln(conn, "SSH-2.0-mock")
			_, _ = io.Copy(conn, conn)
		})
		run(t, `exec 3<>/dev/tcp/`+api.Name+`/22; head -1 <&3; exec 4<>/dev/tcp/`+api.Name+`/7; echo ping >&4; head -1 <&4`).Prints(t, "SSH-2.0-mock\nping\n")
	})
	t.Run("TLS is ended for the bound host alone, and only while it is bound", func(t *testing.T) {
		issuer := func(host string) string {
			return `curl -sS -o /dev/null -w '%{certs}' https://` + host + ` | grep -m1 ^Issuer`
		}
		harness.Contains(t, run(t, issuer(api.Name)).Stdout, "fend sandbox CA")
		harness.Contains(t, run(t, issuer(other.Name)).Stdout, "mocknet CA")
		harness.Contains(t, p.sh(t, issuer(api.Name)).Stdout, "mocknet CA")
	})
	t.Run("a bound host still needs the policy's leave", func(t *testing.T) {
		before := api.Contacts()
		p.sh(t, bearer("https://"+api.Name), "--secret", "TOKEN", "--network", "deny").Expect(t, 7, "fend net allow "+api.Name)
		harness.Equal(t, "contacts", api.Contacts(), before)
	})
	t.Run("a placeholder for another host is refused", func(t *testing.T) {
		before := len(other.Requests())
		p.with("SECOND="+newValue()).sh(t, bearer("-f https://"+other.Name), "--secret", "TOKEN", "--secret", "SECOND@"+other.Name).
			Expect(t, 22, "did not send TOKEN to "+other.Name, "not bound")
		harness.Equal(t, "requests", len(other.Requests()), before)
	})
}

// greetOverWebSocket sends the request's Authorization as the first message.
func greetOverWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) //nolint:gosec // as above
	text := r.Header.Get("Authorization")
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n\x81%c%s",
		base64.StdEncoding.EncodeToString(accept[:]), len(text), text)
	_, _ = bufio.NewReader(conn).ReadByte()
}

func TestAPlaceholderIsItsCommandsAlone(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	mocknet.ChooseModeLog(t, p.User)
	api := mocknet.NewServer(t, "api")
	value := p.setToken(t, api.Name)
	first := p.Start(t, "--secret", "TOKEN", "bash", "-c", `echo $TOKEN > saved; `+bearer("https://"+api.Name)+`; until test -e done; do sleep 0.05; done`).Await(t, "ok")
	harness.Equal(t, "its own use", lastAuthorization(t, api), "Bearer "+value)

	borrow := `TOKEN=$(cat saved); ` + bearer("-f https://"+api.Name)
	expectUseless := func() {
		t.Helper()
		p.sh(t, borrow).Prints(t, "ok")
		harness.Equal(t, "from a command with no secret", lastAuthorization(t, api), "Bearer "+strings.TrimSpace(p.Read(t, "saved")))
		before := len(api.Requests())
		p.sh(t, borrow, "--secret", "TOKEN").Expect(t, 22, "not one of this command's")
		harness.Equal(t, "requests", len(api.Requests()), before)
	}
	expectUseless()
	p.Write(t, harness.Files{"done": ""})
	first.Wait(t).Expect(t, 0)
	expectUseless()
}

func TestAServerWithABadCertificateGetsNothing(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	api := mocknet.NewServer(t, "api")
	value := p.setToken(t, api.Name)
	// Not even if the program turns its own check off.
	script := bearer("-fk https://" + api.Name)
	p.with("NODE_EXTRA_CA_CERTS=").sh(t, script, "--secret", "TOKEN").Expect(t, 22, "certificate of "+api.Name+" is not trusted", "NODE_EXTRA_CA_CERTS")
	harness.Equal(t, "requests", len(api.Requests()), 0)
	p.sh(t, script, "--secret", "TOKEN").Prints(t, "ok")
	harness.Equal(t, "once it is trusted", lastAuthorization(t, api), "Bearer "+value)
}

func TestInjectionGoesThroughTheHostsProxy(t *testing.T) {
	p := newProject(t, harness.Process, nil)
	api := mocknet.NewServer(t, "api")
	proxy := mocknet.NewProxy(t, api)
	value := p.setToken(t, api.Name)
	// The second request needs a new connection to the server.
	api.Handle("/close", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	p.with("HTTPS_PROXY=http://"+proxy.Name).sh(t, bearer("https://"+api.Name+"/{close,next}"), "--secret", "TOKEN").Prints(t, "ok")
	for _, request := range api.Requests() {
		harness.Equal(t, "sender", request.From, proxy.IPv4)
		harness.Equal(t, "header", request.Header.Get("Authorization"), "Bearer "+value)
	}
	harness.Lacks(t, all(proxy), value)
}

func TestASecretOpensItsOwnHostToDownloads(t *testing.T) {
	p, server := newProject(t, harness.Process, nil), mocknet.NewServer(t, "api")
	value, url := p.setToken(t, server.Name), "https://"+server.Name+"/v1/items"

	read := p.sh(t, bearer("-H 'Api-Version: 2' "+url), "--secret", "TOKEN")
	read.Prints(t, "ok")
	harness.Equal(t, "stderr", read.Stderr, "")
	harness.Equal(t, "headers", lastAuthorization(t, server)+", "+server.Requests()[0].Header.Get("Api-Version"), "Bearer "+value+", 2")

	for script, why := range map[string]string{
		bearer("-f -d leak " + url):                            "the request is no download",
		bearer("-f -H 'X-Api-Key: leak' " + url):               "a credential that fend did not give",
		"curl -sSf -H 'Authorization: Bearer leak' " + url:     "a credential that fend did not give",
		"curl -sSf https://" + server.Name + "/without-a-leak": "no read-only rule covers",
	} {
		before := len(server.Requests())
		p.sh(t, script, "--secret", "TOKEN").Expect(t, 22, "ask: nobody to ask", why)
		harness.Equal(t, "requests", len(server.Requests()), before)
		p.sh(t, script, "--secret", "TOKEN", "--allow", server.Name).Prints(t, "ok")
	}
	// What is not HTTPS waits for the answer, and is then left alone.
	ssh := fmt.Sprintf(`exec 3<>/dev/tcp/%s/%d; echo SSH-2.0-client >&3; head -1 <&3`, server.Name, mocknet.EchoPort)
	p.sh(t, ssh, "--secret", "TOKEN").Expect(t, 1, "has no TLS")
	harness.Lacks(t, server.Received(), "SSH-2.0")
	p.Write(t, harness.Files{"ssh": "#!/bin/bash\n" + ssh})
	term := p.Terminal(t)
	term.Run(t, "fend --secret TOKEN ./ssh")
	term.Expect(t, `\[D\]eny\? `)
	term.Type(t, "o\r")
	term.Expect(t, "SSH-2.0-client")
	term.ExpectStatus(t, "0")

	p.sh(t, bearer(url), "--secret", "TOKEN", "--network", "deny").Expect(t, 7, "mode deny")
}

func TestASecretOpensTheRestOfARegistrysHostToDownloads(t *testing.T) {
	p, server := newProject(t, harness.Process, nil), mocknet.NewServer(t, "forge")
	p.In(p.Home).Write(t, harness.Files{".npmrc": "registry=https://" + server.Name + "/packages/npm/\n"})
	value, url := p.setToken(t, server.Name), "https://"+server.Name+"/api/issues"

	p.sh(t, bearer(url), "--secret", "TOKEN").Prints(t, "ok")
	harness.Equal(t, "header", lastAuthorization(t, server), "Bearer "+value)
	p.sh(t, bearer("-f -d leak "+url), "--secret", "TOKEN").Expect(t, 22, "fend net allow")
	harness.Equal(t, "requests", len(server.Requests()), 1)
	p.sh(t, bearer("-f -d leak "+url), "--secret", "TOKEN", "--allow", server.Name).Prints(t, "ok")
}
