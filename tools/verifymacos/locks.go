package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

func checkLocks(ctx context.Context, u *user) (string, error) {
	file, err := os.Create(u.path("build.lock"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	flock := func(how int) error { return unix.Flock(int(file.Fd()), how|unix.LOCK_NB) }
	err = inOrder(
		func() error { return flock(unix.LOCK_EX) },
		func() error { return u.prints(ctx, "busy", "sh", "-c", "flock -n build.lock echo taken || echo busy") },
		func() error { return flock(unix.LOCK_UN) },
	)
	if err != nil {
		return "", err
	}
	holder, err := u.start(ctx, u.program, "flock", "build.lock", "sh", "-c", "echo taken; read line")
	if err != nil {
		return "", err
	}
	defer holder.close()
	if err := holder.exchange("taken", ""); err != nil {
		return "", err
	}
	if flock(unix.LOCK_EX) == nil {
		return "", errors.New("the host got a lock that the sandbox holds")
	}
	return "flock excludes the other side, both ways", errors.Join(
		holder.exchange("", "\r"), await(ctx, time.Minute, "the sandbox's lock to end", func() bool { return flock(unix.LOCK_EX) == nil }))
}

// query runs SQL in the sandbox, with the database first.
const query = `import sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=0, isolation_level=None)
for sql in sys.argv[2:]:
    input("open\n") if sql == "wait" else [print(*row) for row in db.execute(sql)]`

// checkSQLite is also the check of range locks.
func checkSQLite(ctx context.Context, u *user) (string, error) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		return "", skip("the host has no sqlite3")
	}
	const count, locked = "select count(*) from t", "locked"
	inSandbox := func(args ...string) []string { return append([]string{u.program, "python3", "-c", query}, args...) }
	whileOpen := func(holder []string, other ...string) error {
		s, err := u.start(ctx, holder...)
		if err != nil {
			return err
		}
		defer s.close()
		return inOrder(func() error { return s.exchange("open", "") }, func() error { return u.refuses(ctx, locked, other...) })
	}
	onHost := func(args ...string) error { return errorOf(u.run(ctx, append([]string{"sqlite3"}, args...)...)) }
	return "both sides write with a rollback journal, and one at a time in WAL mode", inOrder(
		func() error { return onHost("journal.db", "create table t(n); insert into t values(1)") },
		func() error {
			return u.prints(ctx, "2", inSandbox("journal.db", "insert into t values(2)", count)[1:]...)
		},
		func() error {
			const create = "pragma journal_mode=wal; create table t(n)"
			return errors.Join(onHost("host.db", create), onHost("sandbox.db", create))
		},
		func() error {
			return whileOpen([]string{"sqlite3", "-cmd", "select 'open', count(*) from t", "host.db"}, inSandbox("host.db", count)...)
		},
		func() error { return whileOpen(inSandbox("sandbox.db", count, "wait"), "sqlite3", "sandbox.db", count) },
	)
}
