//go:build linux

package mirror

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// change makes one change to a side, among few enough paths for the two sides to meet. It returns what it has written, if anything.
func (r *rig) change(s int, random *rand.Rand) (written string) {
	pick := func() string {
		name := r.dir(s)
		for range 1 + random.IntN(3) {
			name += "/" + string(rune('a'+random.IntN(3)))
		}
		return name
	}
	// Most of these fail now and then, which changes nothing.
	switch name, text := pick(), fmt.Sprintf("%016x", random.Uint64()); random.IntN(8) {
	case 0, 1, 2:
		if _ = os.MkdirAll(filepath.Dir(name), 0o755); os.WriteFile(name, []byte(text), 0o644) == nil {
			return text
		}
	case 3:
		_ = os.RemoveAll(name)
	case 4:
		_ = os.Rename(name, pick())
	case 5:
		_ = os.Chmod(name, []fs.FileMode{0o700, 0o755}[random.IntN(2)])
	case 6:
		_ = os.Symlink("/missing/"+text, name)
	case 7:
		_ = os.MkdirAll(name, 0o755)
	}
	return ""
}

func TestAnyChangesEndInOneTreeThatHasWhatEachSideWrote(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, random := newRig(t, ""), rand.New(rand.NewPCG(seed, 0))
			for round := range 60 {
				var written []string
				sides := [][]int{{host}, {guest}, {host, guest}}[random.IntN(3)]
				for _, s := range sides {
					var texts []string
					for range random.IntN(8) {
						texts = append(texts, r.change(s, random))
					}
					left := fmt.Sprint(r.files(s))
					written = append(written, slices.DeleteFunc(texts, func(text string) bool { return !strings.Contains(left, text) })...)
				}
				want := r.files(sides[0])
				if random.IntN(6) == 0 {
					r.boot(Options{Poll: random.IntN(3) == 0})
				}
				check(t, r.Complete(true))
				got := r.files(host)
				if !maps.Equal(got, r.files(guest)) || len(sides) == 1 && !maps.Equal(got, want) {
					t.Fatalf("round %d, after changes to %v:\nhost  %v\nguest %v\nfirst %v", round, sides, got, r.files(guest), want)
				}
				for _, text := range written {
					if !strings.Contains(fmt.Sprint(got), text) {
						t.Fatalf("round %d: %s is lost: %v", round, text, got)
					}
				}
				if f := r.folders["node_modules"]; f.pending || r.nodes != len(got) {
					t.Fatalf("round %d: %d nodes for %d entries, pending is %v", round, r.nodes, len(got), f.pending)
				}
			}
		})
	}
}

// counting counts the calls and the bytes that reach the guest's end.
type counting struct {
	control.CopiesServer
	scans, listings, bytes atomic.Int64
}

type countedScan struct {
	control.Copies_ScanServer
	*counting
}

func (c countedScan) Send(some *control.Listings) error {
	c.listings.Add(int64(len(some.GetListings())))
	return c.Copies_ScanServer.Send(some)
}

func (c *counting) Scan(req *control.ScanRequest, stream control.Copies_ScanServer) error {
	c.scans.Add(1)
	return c.CopiesServer.Scan(req, countedScan{stream, c})
}

func (c *counting) Read(stream control.Copies_ReadServer) error {
	return c.CopiesServer.Read(editedRead{stream, func(content *control.Content) { c.bytes.Add(int64(len(content.GetData()))) }})
}

func TestOnlyWhatDiffersIsListedAndCopied(t *testing.T) {
	r := newRig(t, "mkdir -p {a,b,c}/{a,b,c}; for d in */*; do echo $d > $d/f; done; head -c 200000 /dev/urandom > a/large")
	count := &counting{}
	r.adapt = func(s control.CopiesServer) control.CopiesServer { count.CopiesServer = s; return count }
	r.boot(Options{})
	took := func(want string) {
		t.Helper()
		if got := fmt.Sprint(count.scans.Swap(0), count.listings.Swap(0), count.bytes.Swap(0)); got != want {
			t.Fatalf("scans, listings and bytes are %s, want %s", got, want)
		}
	}
	took("2 13 0")
	r.begin()
	check(t, r.Complete(false))
	took("0 0 0")
	r.run(guest, "echo 12345 > b/c/f")
	check(t, r.Complete(true))
	took("1 1 6")
	r.run(guest, "cp -r a new; rm -r a; mv new a")
	check(t, r.Complete(true))
	took("1 5 0")
}

func TestARunningCommandsChangesAreCopiedLessAndLessOften(t *testing.T) {
	r := newRig(t, "")
	defer r.Join(Command{})()
	// look polls once, and reports whether the host has a new change and how long the next
	// poll will wait.
	look := func(due bool) string {
		r.mu.Lock()
		r.timer.Stop()
		text := r.run(guest, "date +%s%N | tee cache")
		if r.guestDue = time.Now().Add(time.Hour); due {
			r.guestDue = time.Time{}
		}
		r.mu.Unlock()
		r.poll()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.guestDue = time.Now().Add(time.Hour)
		return fmt.Sprint(r.run(host, "cat cache || true") == text, r.guestInterval)
	}
	for i, want := range []string{"false 2s", "true 4s", "false 4s", "true 8s", "false 8s", "true 16s", "false 16s", "true 32s", "false 32s", "true 1m0s"} {
		if got := look(i%2 == 1); got != want {
			t.Fatalf("look %d: %s, want %s", i, got, want)
		}
	}
}

func TestAFolderThatAnInstallMadeSurvivesTheHostsFindingIt(t *testing.T) {
	r := newRig(t, "")
	r.run(host, "mkdir -p ../web/node_modules")
	name, err := r.agent.Create("web/node_modules")
	check(t, errors.Join(err, os.WriteFile(filepath.Join(r.disk, name, "f"), []byte("kept"), 0o644)))
	r.Join(Command{Folders: []string{"web/node_modules"}})()
	if r.says(""); r.run(host, "cat ../web/node_modules/f") != "kept" {
		t.Error("its file is lost")
	}
}

func TestAManifestThatIsOutOfDateOrLostLosesNothing(t *testing.T) {
	r := newRig(t, "echo 1 > a; echo 1 > b")
	r.stop()
	manifest := filepath.Join(r.state, manifestFile)
	old, err := os.ReadFile(manifest)
	check(t, err)
	for name, content := range map[string][]byte{"out of date": old, "cut short": old[:len(old)-3], "empty": nil} {
		r.boot(Options{})
		r.run(guest, "echo '"+name+"' > a; rm -f b; mkdir -p c; date +%N > c/d")
		check(t, r.Complete(true))
		want := r.files(host)
		r.stop()
		check(t, os.WriteFile(manifest, content, 0o600))
		r.boot(Options{})
		if r.says(""); !maps.Equal(r.files(host), want) || !maps.Equal(r.files(guest), want) {
			t.Errorf("with one that is %s: %v and %v", name, r.files(host), r.files(guest))
		}
	}
}

func TestANewerManifestIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	var newer bytes.Buffer
	check(t, errors.Join(gob.NewEncoder(&newer).Encode(manifestFormat+1), os.WriteFile(filepath.Join(dir, manifestFile), newer.Bytes(), 0o600)))
	_, err := Start(t.Context(), Options{Project: dir, StateDir: dir, LostWrites: true})
	if left, _ := os.ReadFile(filepath.Join(dir, manifestFile)); hint.Of(err) != "upgrade fend" || !bytes.Equal(left, newer.Bytes()) {
		t.Errorf("got %v, and %q is left", err, left)
	}
}

func TestADiskThatHasLostWritesDoesNotHarmTheCopy(t *testing.T) {
	for lostWrites, want := range map[bool]string{true: "a b", false: "a"} {
		r := newRig(t, "echo 1 > a; echo 1 > b")
		r.stop()
		r.run(guest, "rm b")
		r.boot(Options{LostWrites: lostWrites})
		r.has(host, want)
		r.has(guest, want)
	}
}

func TestNamesThatTheHostCannotHoldAreLeftOutOnce(t *testing.T) {
	defer func(usual func(string) bool) { isCaseInsensitive = usual }(isCaseInsensitive)
	isCaseInsensitive = func(string) bool { return true }
	r := newRig(t, "touch Old")
	r.run(guest, `mv Old old; mkdir p; touch p/Readme p/readme p/$'\xff'; mkdir P; touch P/x`)
	check(t, r.Complete(true))
	r.has(host, "P P/x old")
	r.says("lacks node_modules/p:")
	r.run(guest, "rm -r P; mv p q")
	check(t, r.Complete(true))
	r.has(host, "old q q/Readme")
	r.says("lacks node_modules/q/readme and 1 more")
	r.boot(Options{})
	r.says("")
	r.has(guest, "old q q/Readme q/readme q/\xff")

	r.run(guest, "mkdir -p "+strings.Repeat(strings.Repeat("x", 200)+"/", 6))
	check(t, r.Complete(true))
	r.says("longer than 1024 bytes")
}

func TestAnUnassignedCodePointDoesNotStopTheCopy(t *testing.T) {
	defer func(usual func(string) bool) { isCaseInsensitive = usual }(isCaseInsensitive)
	isCaseInsensitive = func(string) bool { return true }
	r := newRig(t, "touch a")
	r.run(guest, "touch \uffff \u4e16")
	check(t, r.Complete(true))
	r.has(host, "a \u4e16")
	r.says("cannot hold that name")
}

func TestALookInTheFinderDoesNotBringBackAPackage(t *testing.T) {
	r := newRig(t, "mkdir seen edited; touch seen/f edited/f")
	r.run(host, "touch seen/.DS_Store edited/notes")
	r.run(guest, "rm -r seen edited")
	check(t, r.Complete(true))
	r.has(host, "edited edited/notes")
	r.has(guest, "edited edited/notes")
}

func TestTheHostsOwnPackagesStayOutOfTheSandboxsReach(t *testing.T) {
	const own, withOwn = "node_modules/p/node_modules/@p/mac", "p p/f p/node_modules p/node_modules/@p p/node_modules/@p/mac p/node_modules/@p/mac/bin"
	r := newRig(t, "mkdir p; touch p/f")
	placed := 0
	supply := func(what string) {
		check(t, r.SetHostOnly(map[string]string{own: what}, func(path string) error {
			placed++
			r.run(host, "mkdir -p ../"+path+"; echo "+what+" > ../"+path+"/bin")
			return nil
		}))
	}
	supply("1")
	for _, script := range []string{
		"true", "rm -r p; mkdir p; touch p/f", "ln -s /tmp p/node_modules",
		"rm p/node_modules; mkdir -p ../x p/node_modules/@p/mac; echo other | tee p/node_modules/@p/mac/{bin,more}",
	} {
		r.run(guest, script)
		check(t, r.Complete(true))
		r.boot(Options{})
		supply("1")
		if r.has(host, withOwn); placed != 1 || r.run(host, "cat ../"+own+"/bin") != "1\n" {
			t.Fatalf("after %s, it was placed %d times", script, placed)
		}
	}
	r.boot(Options{LostWrites: true})
	r.has(guest, "p p/f")
	if supply("2"); r.run(host, "cat ../"+own+"/bin") != "2\n" {
		t.Error("another version has not replaced it")
	}
	r.run(guest, "rm -r p")
	check(t, r.Complete(true))
	r.has(host, "")

	// Commands reach a folder that is given back to the host, so it has none of these.
	r.run(guest, "mkdir p")
	check(t, r.Complete(true))
	if supply("2"); !r.release("node_modules") {
		t.Fatal(facts.Texts(r.Notices()))
	}
	r.has(host, "p")
}

// Each link that comes or goes changes the times of a file's other names, as in pnpm's store.
func TestFilesWithSeveralNamesAreDeleted(t *testing.T) {
	for _, linked := range []int{host, guest} {
		r := newRig(t, "")
		r.run(linked, "mkdir p; echo same > ../stored; for n in 1 2 3 4 5 6 7; do ln ../stored p/$n; done; echo 1 > ../other; ln ../other edited")
		check(t, r.Complete(true))
		r.has(other(linked), "edited p p/1 p/2 p/3 p/4 p/5 p/6 p/7")

		r.run(linked, "ln ../stored ../elsewhere; echo 2 > edited")
		r.run(other(linked), "rm -r p edited")
		check(t, r.Complete(true))
		r.has(host, "edited")
		r.has(guest, "edited")
		r.says("")
	}
}
