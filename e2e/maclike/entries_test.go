//go:build linux

package maclike_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func testModes(t *testing.T, p harness.Folder) {
	p.Run(t, "python3", "-ISc", `
import os
os.mkdir("modes")
os.close(os.open("modes/file", os.O_CREAT | os.O_WRONLY, 0o200))
os.mknod("modes/node", 0o040)
os.mkfifo("modes/pipe", 0o200)
os.mkdir("modes/subfolder", 0o100)`).Prints(t, "")
	p.Host(t, "stat -c %a modes/*").Prints(t, "200\n40\n200\n100\n")
}

const server = `
import os, socket
os.mkdir("staged")
s = socket.socket(socket.AF_UNIX)
s.bind("staged/new"); os.chmod("staged/new", 0o600); s.listen()
os.rename("staged/new", "staged/dev.sock"); os.rename("staged", "run")
print("listening", flush=True)
s.accept()[0].send(b"hello")`

func testSockets(t *testing.T, p harness.Folder) {
	job := p.Start(t, "python3", "-ISc", server).Await(t, "listening")
	p.Run(t, "python3", "-ISc", `import socket; s = socket.socket(socket.AF_UNIX); s.connect("run/dev.sock"); print(s.recv(9))`).Prints(t, "b'hello'\n")
	job.Wait(t).Expect(t, 0)
	p.Host(t, "ls -A run").Prints(t, "")
	p.Run(t, "sh", "-ec", "stat -c '%n %F %a' run/*; rmdir run || rm run/dev.sock; echo file >run/dev.sock").
		Expect(t, 0, "not empty").Prints(t, "run/dev.sock socket 600\n")
	harness.Equal(t, "the file that took its name", p.Read(t, "run/dev.sock"), "file\n")
}

// testLinks gives an ordinary name to guarded files, as only the host can.
func testLinks(t *testing.T, p harness.Folder) {
	p.Write(t, harness.Files{"links/.envrc": "mine\n", "links/.env": "canary\n", "links/plain": "ordinary\n", "links/npm": "#!/bin/sh\ncat key same; true\n"})
	p = p.In(p.Join("links"))
	p.Host(t, "ln .envrc notes; ln .env key; ln plain same").Expect(t, 0)
	p.Run(t, "sh", "-c", "echo evil >>notes; chmod 777 notes; echo more >>same; cat key").Expect(t, 0, "links/.envrc").Prints(t, "canary\n")
	p.Host(t, "cat .envrc plain; stat -c %a .envrc").Prints(t, "mine\nordinary\nmore\n644\n")
	p.Run(t, "./npm", "install").Expect(t, 0, "links/.env").Prints(t, "ordinary\nmore\n")
}
