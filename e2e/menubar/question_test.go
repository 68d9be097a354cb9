//go:build linux

package menubar_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

const waiting = "1 Question Is Waiting"

func headline(server *mocknet.Server) string { return "Connect to " + server.Name + ":80?" }

func TestOnlyAllowInADialogLetsAConnectionThrough(t *testing.T) {
	d := launched(t, "ask")
	server := mocknet.NewServer(t, "api")
	answer := func(script string) harness.Result {
		t.Helper()
		call := d.Start(t, curl(server)...)
		dialog := d.nextDialog(t)
		harness.Contains(t, dialog.args, "--text="+headline(server), "Project: "+d.Path, "--ok-label=Deny")
		dialog.finish(t, script)
		return call.Wait(t)
	}
	const closed = "exit $ZENITY_ESC"
	answer(closed).Expect(t, curlRefused)
	answer("echo Allow").Expect(t, curlRefused)
	harness.Equal(t, "contacts", server.Contacts(), 0)
	answer("echo Allow Once").Prints(t, "ok")
	answer("echo Always for This Project").Prints(t, "ok")
	d.Run(t, curl(server)...).Prints(t, "ok")
}

func TestWithoutADialogTheMenuAnswers(t *testing.T) {
	d := launched(t, "ask")
	server := mocknet.NewServer(t, "api")
	idle := d.icon(t)

	call := d.Start(t, curl(server)...)
	d.nextDialog(t).finish(t, "echo Allow Once; exit 1")
	d.notified.await(t, "A question is waiting in fend's menu: "+headline(server))
	d.await(t, shop)
	stale := d.await(t, waiting, headline(server), "Allow Once")
	attention := d.icon(t)
	d.click(t, waiting, headline(server), "Deny")
	call.Wait(t).Expect(t, curlRefused)
	d.awaitGone(t, waiting)
	harness.Equal(t, "the icons differ", attention != idle && attention != d.icon(t), true)

	// Neither the last question's item nor a rebuilt menu answers the next one.
	harness.Check(t, os.Remove(d.bin.Join("zenity")))
	call = d.Start(t, curl(server)...)
	d.await(t, waiting, headline(server))
	d.clickItem(t, stale)
	d.Project(t, "new", nil).Must(t, "net", "mode", "log")
	d.await(t, "new — stopped")
	d.await(t, "Quit")
	harness.Equal(t, "contacts", server.Contacts(), 0)
	d.click(t, waiting, headline(server), "Allow Once")
	call.Wait(t).Prints(t, "ok")
}

func TestTheFirstAnswerWinsAndClosesTheOther(t *testing.T) {
	d := launched(t, "ask")
	server, term := mocknet.NewServer(t, "api"), d.Terminal(t)
	ask := func() dialog {
		term.Run(t, "fend "+strings.Join(curl(server), " "))
		term.Expect(t, `\[D\]eny\? `)
		return d.nextDialog(t)
	}
	dialog := ask()
	term.Type(t, "d\r")
	term.ExpectStatus(t, "7")
	dialog.awaitClosed(t)
	harness.Equal(t, "contacts", server.Contacts(), 0)

	ask().finish(t, "echo Allow Once")
	term.Expect(t, "the question is closed")
	term.ExpectStatus(t, "0")
}

func TestDialogsComeOneAtATime(t *testing.T) {
	d := launched(t, "ask")
	first, second := mocknet.NewServer(t, "first"), mocknet.NewServer(t, "second")
	firstCall := d.Start(t, curl(first)...)
	dialog := d.nextDialog(t)
	secondCall := d.Start(t, curl(second)...)
	d.await(t, "2 Questions Are Waiting", headline(second))
	harness.Equal(t, "dialogs", d.home.Read(t, "dialogs"), dialog.pid+"\n")

	d.click(t, "2 Questions Are Waiting", headline(first), "Deny")
	dialog.awaitClosed(t)
	d.nextDialog(t).finish(t, "echo Allow Once")
	firstCall.Wait(t).Expect(t, curlRefused)
	secondCall.Wait(t).Prints(t, "ok")
}

func TestASecretIsApprovedInADialogAndRevokedInTheMenu(t *testing.T) {
	d := newDesktop(t, keyringtest.NewGNOME)
	server := mocknet.NewServer(t, "api")
	set := d.Command("fend", "secret", "set", "TOKEN", "--host", server.Name)
	set.Stdin = strings.NewReader("made-up-value\n")
	harness.Start(t, set).Wait(t).Expect(t, 0)
	d.Write(t, harness.Files{".fend.toml": `secrets = ["TOKEN"]`})
	d.Must(t, "trust", "-y")
	d.launch(t)
	unapproved := "TOKEN for " + server.Name + " — asks first"
	d.await(t, "shop — stopped", "Secrets (1)", unapproved)

	call := d.Start(t, "bash", "-c", `curl -sS -H "Authorization: $TOKEN" https://`+server.Name)
	dialog := d.nextDialog(t)
	harness.Contains(t, dialog.args, "Send your secret TOKEN to "+server.Name)
	dialog.finish(t, "echo Always for This Project")
	call.Wait(t).Prints(t, "ok")
	harness.Equal(t, "what was sent", server.Requests()[0].Header.Get("Authorization"), "made-up-value")

	d.click(t, shop, "Secrets (1)", "Revoke TOKEN for "+server.Name)
	d.await(t, shop, "Secrets (1)", unapproved)
}
