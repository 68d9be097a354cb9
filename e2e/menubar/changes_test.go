//go:build linux

package menubar_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestHeldChangesAreShownReviewedAndDiscarded(t *testing.T) {
	d := launched(t, "log")
	d.Write(t, harness.Files{"plant.sh": "echo x > .envrc"})
	d.Must(t, "true")
	d.await(t, shop, "No Held Changes")
	calm := d.icon(t)

	d.Run(t, "sh", "plant.sh")
	const held, command = "Held Changes (1)", "shop: sh plant.sh — 1 change"
	d.await(t, held, command, "added .envrc")
	d.await(t, shop, held, "sh plant.sh — 1 change")
	harness.Eventually(t, "the icon calls for attention", func() bool { return d.icon(t) != calm })

	d.click(t, held, command, "Review and Apply…")
	harness.Contains(t, d.awaitOpened(t, 1), "view=commands", "changes=", "shop")

	d.click(t, held, command, "Discard")
	d.awaitGone(t, held)
	harness.Contains(t, d.Must(t, "changes", "--json"), `"discarded"`)
	harness.Equal(t, "the file exists", d.Exists(".envrc"), false)

	d.Run(t, "sh", "plant.sh")
	d.await(t, held)
	d.Must(t, "changes", "apply", "-y")
	d.awaitGone(t, held)
	harness.Equal(t, "the applied file", d.Read(t, ".envrc"), "x\n")
}

func TestARecentCommandIsUndone(t *testing.T) {
	d := launched(t, "log")
	d.Write(t, harness.Files{"a.txt": "mine", "b.txt": "mine", "edit.sh": "echo theirs | tee a.txt b.txt"})
	d.Must(t, "sh", "edit.sh")
	const recent, command = "Recent Changes (1)", "sh edit.sh — 2 changes"
	d.await(t, shop, recent, command, "modified a.txt")
	d.click(t, shop, recent, command, "Undo")
	d.notified.await(t, "fend undid a command")
	harness.Equal(t, "the files", d.Read(t, "a.txt")+d.Read(t, "b.txt"), "minemine")

	d.Must(t, "sh", "edit.sh")
	d.Write(t, harness.Files{"b.txt": "my later edit"})
	d.click(t, shop, "Recent Changes (2)", command, "Undo")
	d.notified.await(t, "1 of 2 changes were left alone, such as b.txt")
	d.await(t, "Could Not Undo All of the Command")
	harness.Equal(t, "the files", d.Read(t, "a.txt")+", "+d.Read(t, "b.txt"), "mine, my later edit")
}
