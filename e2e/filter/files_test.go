//go:build linux

package filter

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestTheProjectFolder(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, driver harness.Driver) {
		t.Parallel()
		p := harness.NewUser(t, driver).Project(t, "app", harness.Files{
			".fend.toml": "[files]\nprivate = [\"build\"]\ndeny_read = [\"secrets/**\"]\ndeny_write = [\"migrations/**\"]\n",
		})
		for name, test := range map[string]func(*testing.T, harness.Folder){
			"the share is out of reach":           theShareIsOutOfReach,
			"modes and links cross both ways":     modesAndLinks,
			"reads see the host's edits":          readsSeeEdits,
			"the next command sees new packages":  packagesAreSeen,
			"maps, SQLite, sockets and FIFOs":     specialFiles,
			"the project's own rules":             projectRules,
			"watchers hear each side's edit once": watchers,
		} {
			t.Run(name, func(t *testing.T) { test(t, p) })
		}
		if driver.VM() {
			t.Run("routes", func(t *testing.T) { noRouteReachesTheHost(t, p, []string{".vscode/tasks.json"}) })
		}
	}
	harness.EachDriverAlways(t, test)
	t.Run("maclike", func(t *testing.T) {
		harness.Slow(t)
		test(t, harness.MacLike)
	})
}

func modesAndLinks(t *testing.T, p harness.Folder) {
	p.Write(t, harness.Files{"run.sh": "#!/bin/sh\necho ran\n", "a.txt": "text\n"})
	p.Host(t, "ln -s a.txt out").Expect(t, 0)
	p.Run(t, "sh", "-ec", "umask 002; mkdir d; touch d/f; echo true > t.sh; chmod ug+xs t.sh; ln -s a.txt in; ln a.txt b.txt; ./run.sh; cat out").
		Prints(t, "ran\ntext\n")
	p.Host(t, "stat -c '%u %a' d d/f t.sh && readlink in && test a.txt -ef b.txt && rm -r d").
		Prints(t, fmt.Sprintf("%[1]d 775\n%[1]d 664\n%[1]d 774\na.txt\n", os.Getuid()))
}

func readsSeeEdits(t *testing.T, p harness.Folder) {
	p.Host(t, `set -e; echo 1 > v; fend cat v; echo 2 > v; fend cat v
		coproc fend sh -c 'exec 3< v; while read _; do echo $(cat v) / $(cat <&3); done'
		look() { echo >&${COPROC[1]}; read line <&${COPROC[0]}; echo $line; }
		look; exec 4>> v; echo longer >&4; look; echo 3 > t; mv t v; look; exec {COPROC[1]}>&-; wait`).
		Prints(t, "1\n2\n2 / 2\n2 longer / longer\n3 /\n")
}

func packagesAreSeen(t *testing.T, p harness.Folder) {
	p.Host(t, `set -e; mkdir -p node_modules/p; cd node_modules/p; echo 1 > a
		look() { fend sh -c 'echo $(cat a b 2> /dev/null) $(stat -c %s a 2> /dev/null)'; }
		look; echo 2 > b; look; echo longer > a; look; rm a; look
		coproc fend sh -c 'exec 3< b; echo; read _'; read <&${COPROC[0]}
		look; echo 3 > a; rm b; look; echo >&${COPROC[1]}; wait; cd ../..; fend rm -r node_modules`).
		Prints(t, "1 2\n1 2 2\nlonger 2 7\n2\n2\n3 2\n")
}

func specialFiles(t *testing.T, p harness.Folder) {
	p.Run(t, "python3", "-c", `
import mmap, os, socket, sqlite3
with open("map", "w+b") as f, open("map", "rb", 0) as other:
    f.truncate(4)
    with mmap.mmap(f.fileno(), 4) as m, mmap.mmap(other.fileno(), 4, access=mmap.ACCESS_READ) as view:
        m[:] = b"text"
        print(view[:], other.read())
db = sqlite3.connect("db", isolation_level=None)
db.executescript("pragma journal_mode=wal; create table t(x); insert into t values(7); begin immediate")
if os.fork() == 0:
    os.execvp("python3", ["python3", "-c", """if 1:
        import sqlite3, sys
        db = sqlite3.connect("db", timeout=0)
        try: db.execute("insert into t values(8)")
        except sqlite3.OperationalError: sys.exit(db.execute("select x from t").fetchone()[0])"""])
print(os.waitstatus_to_exitcode(os.wait()[1]))
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind("sock"); server.listen(); client.connect("sock")
os.mkfifo("fifo"); fifo = os.open("fifo", os.O_RDWR); os.write(fifo, b"x"); print(os.read(fifo, 1))
os.unlink("sock"); os.unlink("fifo")
`).Prints(t, "b'text' b'text'\n7\nb'x'\n")
	if got := p.Read(t, "map"); got != "text" {
		t.Errorf("the host has %q", got)
	}
}

func projectRules(t *testing.T, p harness.Folder) {
	p.Write(t, harness.Files{"secrets/a": "canary\n", "migrations/1": "one\n", ".npmrc": "_auth=canary\nfund=false\n"})
	p.Run(t, "sh", "-c", `cat secrets/a migrations/1 .npmrc; echo > migrations/1
		mkdir build; rm -r build; mkdir build; echo private > build/f; cat build/f`).
		Expect(t, 0, "secrets/a", "migrations/1").Prints(t, "one\nfund=false\nprivate\n")
	if p.Exists("build") || p.Read(t, "migrations/1") != "one\n" {
		t.Error("the host's folder has changed")
	}
	p.Host(t, "rm .npmrc").Expect(t, 0)
}

// watchers relies on the order of events: the echo of the command's own write
// would come before the host's last change.
func watchers(t *testing.T, p harness.Folder) {
	p.Write(t, harness.Files{"src/old": ""})
	job := p.Start(t, "python3", "-uc", `
import ctypes, os, struct
libc = ctypes.CDLL(None)
names = {0x100: "create", 0x200: "delete"}
fd = libc.inotify_init(); libc.inotify_add_watch(fd, b"src", sum(names))
open("src/own", "w").close()
while True:
    data = os.read(fd, 4096)
    while data:
        _, mask, _, size = struct.unpack("iIII", data[:16])
        name, data = data[16:16 + size].rstrip(b"\0").decode(), data[16 + size:]
        if name != "old" or mask == 0x200: print(names[mask], name)
        if (mask, name) == (0x200, "old"): exit()
`).Await(t, "create own")
	p.Write(t, harness.Files{"src/new": ""})
	job.Await(t, "create new")
	p.Host(t, "rm src/old").Expect(t, 0)
	job.Wait(t).Prints(t, "create own\ncreate new\ndelete old\n")
}

func TestAnInstallReadsNoSecretWhileAnotherCommandDoes(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "app", harness.Files{
		"package.json": `{"name": "app", "scripts": {"postinstall": "cat .env .env.example tls.key; mv .env x; true"}}`,
		".env":         "A=canary\n", ".env.example": "A=example\n", "tls.key": "canary\n",
	})
	p.Start(t, "sh", "-c", "exec 3< .env; cat .env tls.key; sleep 600").Await(t, "A=canary\ncanary\n")
	got := p.Run(t, "npm", "install", "--offline", "--no-audit").Expect(t, 0, "refused to read .env")
	if strings.Contains(got.Stdout, "canary") || !strings.Contains(got.Stdout, "A=example") || !p.Exists(".env") {
		t.Errorf("got %v", got)
	}
}

func TestGitNeedsNoSetupAndSaysNothing(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "app", nil)
	p.Host(t, "git init -q && git add . && git -c user.name=Ada -c user.email=ada@example.test commit -qm one && fend true").Expect(t, 0)
	got := p.Run(t, "sh", "-ec", "for i in $(seq 50); do git status -s; done; git log --format=%s")
	if got.Prints(t, "one\n"); got.Stderr != "" {
		t.Errorf("got %v", got)
	}
}

func TestAHundredThousandFilesTakeFewDescriptors(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "app", harness.Files{"needle": "needle\n"})
	for i := range 100 {
		// Links are quicker to make, and are as many files to the filter.
		first := fmt.Sprint(i, "/first")
		p.Write(t, harness.Files{first: ""})
		for j := range 999 {
			harness.Check(t, os.Link(p.Join(first), p.Join(fmt.Sprint(i, "/", j))))
		}
	}
	p.Host(t, "ulimit -n 256; fend grep -r needle .").Prints(t, "./needle:needle\n")
	held, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Sandbox(t).PID))
	if harness.Check(t, err); len(held) > 100 {
		t.Errorf("the agent holds %d descriptors", len(held))
	}
}

func TestASandboxStopsWhileTheHostEdits(t *testing.T) {
	t.Parallel()
	p := harness.NewUser(t, harness.Process).Project(t, "app", nil)
	job := p.Start(t, "sh", "-c", "until test -e f50; do :; done; echo busy; while :; do cat f* > /dev/null; done")
	harness.Start(t, p.Command("bash", "-c", "while :; do for i in {1..50}; do echo > f$i; done; done"))
	job.Await(t, "busy")
	p.Host(t, fmt.Sprint("kill -9 ", p.Sandbox(t).PID)).Expect(t, 0)
	job.Wait(t).Expect(t, 125)
}
