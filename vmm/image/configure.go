package image

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/vmm/cache/fstree"
)

// emptyDirs are the mount points, and the folders that programs count on.
var emptyDirs = map[string]fs.FileMode{
	guest.Workspace:  0o755,
	guest.Home:       0o755,
	guest.RuntimeDir: 0o755,
	"/data":          0o755,
	"/dev":           0o755,
	"/mnt":           0o755,
	"/opt":           0o755,
	"/proc":          0o755,
	"/run":           0o755,
	"/sys":           0o755,
	"/tmp":           0o777 | fs.ModeSticky,
	"/var/tmp":       0o777 | fs.ModeSticky,
}

// links maps each symlink to its target.
var links = map[string]string{
	"etc/hosts":                         guest.FilesDir + "/" + guest.HostsFile,
	"etc/resolv.conf":                   guest.FilesDir + "/" + guest.ResolvFile,
	"etc/ssl/certs/ca-certificates.crt": guest.FilesDir + "/" + guest.RootsFile,
	"etc/mtab":                          "../proc/self/mounts",
	"etc/localtime":                     "../usr/share/zoneinfo/Etc/UTC",
	"var/run":                           "../run",
	"var/lock":                          "../run/lock",

	// Debian's alternatives, and python, which many build scripts still call.
	"usr/bin/awk":    "mawk",
	"usr/bin/nawk":   "mawk",
	"usr/bin/cc":     "gcc",
	"usr/bin/c++":    "g++",
	"usr/bin/c89":    "c89-gcc",
	"usr/bin/c99":    "c99-gcc",
	"usr/bin/editor": "nano",
	"usr/bin/pager":  "less",
	"usr/bin/which":  "which.debianutils",
	"usr/bin/lzma":   "xz",
	"usr/bin/unlzma": "xz",
	"usr/bin/lzcat":  "xz",
	"usr/bin/python": "python3",
}

// templates maps each file to the one that its package would have copied there.
var templates = map[string]string{
	"etc/nsswitch.conf": "usr/share/libc-bin/nsswitch.conf",
	"etc/passwd":        "usr/share/base-passwd/passwd.master",
	"etc/group":         "usr/share/base-passwd/group.master",
}

// written is the text of each file, after that of its template if it has one.
var written = map[string]string{
	"etc/nsswitch.conf": "",
	"etc/passwd":        fmt.Sprintf("%s:*:%d:%d::%s:/bin/bash\n", guest.User, guest.UID, guest.GID, guest.Home),
	"etc/group":         fmt.Sprintf("%s:*:%d:\n", guest.User, guest.GID),
	"etc/hostname":      "fend\n",
	"etc/shells":        "/bin/sh\n/bin/bash\n/usr/bin/sh\n/usr/bin/bash\n",
	// Debian's own profile resets PATH, which would cost a login shell the project's tools.
	"etc/profile": `export PATH="${PATH:-/usr/local/bin:/usr/bin:/bin}"
if [ -n "${PS1-}" ] && [ -n "${BASH-}" ]; then
	. /etc/bash.bashrc
fi
`,
}

// configure does the work of the packages' maintainer scripts.
func configure(tree *fstree.Tree) error {
	var errs []error
	for _, dir := range mergedDirs {
		if _, err := fs.Stat(tree, "usr/"+dir); err == nil {
			errs = append(errs, tree.Symlink("usr/"+dir, dir))
		}
	}
	for dir, perm := range emptyDirs {
		errs = append(errs, tree.Mkdir(strings.TrimPrefix(dir, "/"), perm))
	}
	for name, target := range links {
		errs = append(errs, tree.Symlink(target, name))
	}
	for name, target := range settings.ImageLinks {
		errs = append(errs, tree.Symlink(target, name))
	}
	for name, text := range written {
		var start []byte
		if template, ok := templates[name]; ok {
			var err error
			start, err = fs.ReadFile(tree, template)
			errs = append(errs, err)
		}
		errs = append(errs, tree.WriteFile(name, append(start, text...)))
	}
	return errors.Join(errs...)
}
