package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var commandSteps = []step{
	{name: "download", needs: booted, limit: 10 * time.Minute, run: checkDownload},
	{name: "blocked host", needs: booted, run: checkBlockedHost},
	{name: "dev server", needs: booted, run: checkDevServer},
	{name: "terminal", needs: booted, run: checkTerminal},
	{name: "token", needs: booted, run: checkToken},
	{name: "keychain", needs: "token", macOnly: "the Keychain", run: checkKeychain},
	{name: "selftest", needs: booted, limit: 20 * time.Minute, run: checkSelftest},
}

func checkDownload(ctx context.Context, u *user) (string, error) {
	site, mebibytes := hostOf(u.mocks.site), max(u.files/120, 1)
	what := fmt.Sprintf("Downloading %d MiB", mebibytes)
	got, err := u.compare(ctx, what, 1, u.folder, []string{"--allow", site},
		"curl", "-sS", "-o", "/dev/null", "-w", "%{size_download}", "--speed-time", "20", fmt.Sprintf("https://%s/%d", site, mebibytes))
	if err == nil && got != strconv.Itoa(mebibytes<<20) {
		err = fmt.Errorf("got %s of %d bytes", got, mebibytes<<20)
	}
	return fmt.Sprintf("%d MiB arrive with no stall", mebibytes), err
}

func checkBlockedHost(ctx context.Context, u *user) (string, error) {
	const host = "unlisted.example.test"
	if err := u.refuses(ctx, "blocked 1 connection", u.program, "curl", "-sS", "https://"+host); err != nil {
		return "", err
	}
	log, err := u.fend(ctx, "log", "--blocked", "--json")
	if err == nil && !strings.Contains(log, host) {
		err = errors.New("the log lacks the blocked call")
	}
	return "a host with no rule is blocked, and logged", err
}

// devServer serves what a file had at its last event.
const devServer = `
const fs = require("fs"); let page = "unchanged"
fs.watch("page", () => { page = fs.readFileSync("page") })
require("http").createServer((_, answer) => answer.end(page)).listen(+process.argv[1], () => console.log("listening"))`

func checkDevServer(ctx context.Context, u *user) (string, error) {
	// On macOS, a bind to 127.0.0.1 could succeed beside this one, and take its callers.
	taken, err := net.Listen("tcp4", "0.0.0.0:0")
	if err != nil {
		return "", err
	}
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port
	if err := u.write(map[string]string{"page": "first"}); err != nil {
		return "", err
	}
	server, err := u.start(ctx, u.program, "--watch", "native", "node", "-e", devServer, strconv.Itoa(port))
	if err != nil {
		return "", err
	}
	defer server.close()
	var s status
	err = inOrder(
		func() error { return server.exchange("listening", "") },
		func() error {
			return await(ctx, time.Minute, "a port on the host", func() bool { s, _ = u.status(ctx); return len(s.Ports) > 0 })
		},
	)
	if err != nil {
		return "", err
	}
	if s.Ports[0] == port {
		return "", errors.New("the sandbox's server took the port of a program on the host")
	}
	return "it gets a free port, and an event for an edit on the host", errors.Join(
		u.write(map[string]string{"page": "second"}),
		await(ctx, 30*time.Second, "the server to show the edit", func() bool { return pageAt(ctx, s.Ports[0]) == "second" }))
}

// pageAt returns nothing if no server answers.
func pageAt(ctx context.Context, port int) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("http://127.0.0.1:", port), nil)
	if err != nil {
		return ""
	}
	answer, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return ""
	}
	defer answer.Body.Close()
	page, _ := io.ReadAll(answer.Body)
	return string(page)
}

func checkTerminal(ctx context.Context, u *user) (string, error) {
	const prompt, ctrlC, ctrlZ = "prompt> ", "\x03", "\x1a"
	shell, err := u.with("PS1="+prompt, "FEND="+u.program).start(ctx, "bash", "--norc", "-i")
	if err != nil {
		return "", err
	}
	defer shell.close()
	// The quotes keep the terminal's echo of a line from passing for its output.
	return "a question, Ctrl-Z, fg and Ctrl-C work", shell.exchange(
		prompt, `"$FEND" curl -s https://asked.example.test; echo "status"=$?`+"\r",
		"[D]eny? ", "d\r",
		"status=7", `"$FEND" sh -c 'echo "run"ning; read line; echo "got"=$line; exec sleep 600'`+"\r",
		"running", ctrlZ,
		"Stopped", "",
		prompt, "fg\r",
		"sleep 600", "more\r",
		"got=more", ctrlC,
		prompt, `echo "status"=$?`+"\r",
		"status=130", "",
	)
}

// sendsToken fails unless the mock gets token, and the sandbox only a placeholder.
func (u *user) sendsToken(ctx context.Context, f folder, secret, token string) error {
	site := hostOf(u.mocks.site)
	seen, err := f.fend(ctx, "--allow", site, "--secret", secret, "sh", "-c", `curl -sS -H "Authorization: Bearer $MADE_UP" https://`+site+`/ && echo $MADE_UP`)
	switch {
	case err != nil:
		return err
	case strings.Contains(seen, token):
		return errors.New("the sandbox has the real token")
	case u.mocks.authorization.Load() != "Bearer "+token:
		return errors.New("the server did not get the token")
	}
	return nil
}

func checkToken(ctx context.Context, u *user) (string, error) {
	token := rand.Text()
	return "the server gets it, and the sandbox a placeholder", u.sendsToken(ctx, u.with("MADE_UP="+token), "MADE_UP@"+hostOf(u.mocks.site), token)
}

// checkKeychain uses the real login keychain, which macOS finds by the helper's HOME.
// The item is keyed by the made-up FEND_HOME, so it is none of the real user's.
func checkKeychain(ctx context.Context, u *user) (_ string, err error) {
	token := rand.Text()
	restart := func() error {
		return errors.Join(errorOf(u.fend(ctx, "daemon", "stop")), errorOf(u.with("HOME="+os.Getenv("HOME")).fend(ctx, "daemon", "start")))
	}
	typing := u.folder
	typing.input = token
	stored := false
	defer func() {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		if _, removal := u.fend(ctx, "secret", "rm", "MADE_UP"); stored {
			err = errors.Join(err, removal)
		}
		err = errors.Join(err, errorOf(u.fend(ctx, "daemon", "stop")))
	}()
	return "a made-up token is stored, read by the next helper, sent, and removed", inOrder(
		restart,
		func() error {
			return errorOf(typing.fend(ctx, "secret", "set", "MADE_UP", "--host", hostOf(u.mocks.site)))
		},
		func() error { stored = true; return restart() },
		func() error { return u.sendsToken(ctx, u.folder, "MADE_UP", token) },
	)
}

func checkSelftest(ctx context.Context, u *user) (string, error) {
	out, said, err := u.capture(ctx, u.program, "selftest")
	if err == nil {
		return "the boundary held against every probe", nil
	}
	notHeld := regexp.MustCompile(`(?m)^.*  held  .*$`).ReplaceAllString(out, "")
	return "", fmt.Errorf("`fend selftest` failed%s", lastLines(said+notHeld))
}
