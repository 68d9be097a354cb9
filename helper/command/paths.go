package command

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/wire"
)

// dir is the command's current folder in the guest.
func (c *leased) dir() string {
	if c.nested != nil {
		return c.nested.dir
	}
	return path.Join(c.lease.Places.Project, c.caller.Subdir)
}

// argv is the command's line, with the project's paths as the guest has them.
// They differ only if the caller came through a symlink, such as a Mac's /tmp, or
// the project could not keep its path.
func (c *leased) argv() [][]byte {
	argv := c.start.GetArgv()
	if c.nested != nil || c.scratch != nil {
		return argv
	}
	root, typed := c.lease.Places.Project, filepath.Clean(c.start.GetCaller().GetDir())
	if root != c.caller.Root {
		return respell(argv, []spelling{{typed, c.dir()}, {c.typedRoot(typed), root}, {c.caller.Root, root}})
	}
	if typed != c.dir() {
		return respell(argv, []spelling{{root, root}, {typed, c.dir()}, {c.typedRoot(typed), root}})
	}
	return argv
}

// typedRoot returns the project's root as it is spelled in typed, the caller's current folder. That
// differs from the real path if the caller came through a symlink.
func (c *leased) typedRoot(typed string) string {
	dir := strings.TrimSuffix(typed, "/"+c.caller.Subdir)
	if resolved, _ := filepath.EvalSymlinks(dir); resolved == c.caller.Root {
		return dir
	}
	return c.caller.Root
}

// A spelling is one folder's path on the host and in the guest.
type spelling struct{ host, guest string }

// respell applies the first spelling that fits to each argument, or to its value if it is --flag=value.
func respell(argv [][]byte, spellings []spelling) [][]byte {
	args := wire.Strings(argv)
	for i, arg := range args {
		var flag string
		if strings.HasPrefix(arg, "-") {
			flag = arg[:strings.IndexByte(arg, '=')+1]
		}
		for _, s := range spellings {
			if rest, ok := strings.CutPrefix(arg, flag+s.host); ok && (rest == "" || rest[0] == '/') {
				args[i] = flag + s.guest + rest
				break
			}
		}
	}
	return wire.Bytes(args)
}

// subdirOnHost returns the nearest folder to the guest's dir that is in the project
// on the host too. The host reads settings there, so no symlink may lead to it.
func subdirOnHost(root string, places guest.Places, dir string) string {
	subdir, inProject := places.InProject(dir)
	for ; inProject && subdir != "."; subdir = filepath.Dir(subdir) {
		if resolved, err := filepath.EvalSymlinks(filepath.Join(root, subdir)); err == nil && resolved == filepath.Join(root, subdir) {
			return subdir
		}
	}
	return "."
}
