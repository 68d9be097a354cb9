package image

import (
	"path"
	"slices"
	"strings"
)

// wanted are the packages of the image, which also gets what they depend on.
var wanted = []string{
	"base-files", "base-passwd", "libc-bin", "netbase", "tzdata", "ncurses-base", "ncurses-bin",
	"bash", "dash", "coreutils", "debianutils", "util-linux", "bsdutils", "mount", "procps", "hostname",
	"sed", "grep", "mawk", "findutils", "diffutils", "patch", "less", "nano",
	"tar", "gzip", "xz-utils", "bzip2", "unzip",
	"git", "openssh-client", "curl", "ca-certificates",
	"python3", "python3-venv", "python3-pip", "make", "g++",
	"e2fsprogs",
}

// omitted are the packages that only maintainer scripts and logins need.
var omitted = []string{
	"adduser", "passwd", "debconf", "init-system-helpers", "libpam-runtime", "libpam-modules",
}

// mergedDirs are symlinks into /usr.
var mergedDirs = []string{"bin", "sbin", "lib", "lib64"}

// dropped are the folders that are left out, since nothing in a sandbox needs them.
var dropped = []string{
	"usr/share/man", "usr/share/info", "usr/share/locale", "usr/share/lintian", "usr/share/bug", "usr/share/doc-base",
}

// place says where a package's file goes in the image, or "" if it is left out.
func place(name string) string {
	if top, _, nested := strings.Cut(name, "/"); slices.Contains(mergedDirs, top) {
		if !nested {
			return ""
		}
		name = "usr/" + name
	}
	for _, dir := range dropped {
		if name == dir || strings.HasPrefix(name, dir+"/") {
			return ""
		}
	}
	// Keep usr/share/doc/PACKAGE itself, since it may be a link to the folder with another
	// package's copyright file.
	if doc, ok := strings.CutPrefix(name, "usr/share/doc/"); ok && strings.Contains(doc, "/") && path.Base(doc) != "copyright" {
		return ""
	}
	return name
}
