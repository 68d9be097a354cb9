//go:build linux

package workspace

import "golang.org/x/sys/unix"

// A Mac's share cannot create an entry whose mode lacks the owner's permissions. An entry is
// therefore created with them, and gets its real mode afterwards.

func (s *store) mkdir(dir int, base string, mode uint32) error {
	return s.makeWithMode(dir, base, unix.S_IFDIR, mode, unix.S_IRWXU, func(first uint32) error { return unix.Mkdirat(dir, base, first) })
}

func (s *store) mknod(dir int, base string, kind, mode uint32) error {
	return s.makeWithMode(dir, base, kind, mode, unix.S_IRUSR|unix.S_IWUSR, func(first uint32) error { return unix.Mknodat(dir, base, kind|first, 0) })
}

func (s *store) makeWithMode(dir int, base string, kind, mode, owners uint32, create func(first uint32) error) error {
	if err := retry(func() error { return create(permissions(kind, mode) | owners) }); err != nil || mode&owners == owners {
		return err
	}
	return s.chmod(dir, base, kind, mode)
}

func symlink(target string, dir int, base string) error {
	return retry(func() error { return unix.Symlinkat(target, dir, base) })
}

// chmod fails if the entry is not of that kind.
func (s *store) chmod(dir int, base string, kind, mode uint32) error {
	fd, err := openBeneath(dir, base, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	if st, err := stat(fd, ""); err != nil || kindOf(&st) != kind {
		return unix.ESTALE
	}
	return unix.Fchmodat(s.proc, procLink(fd), permissions(kind, mode), 0)
}
