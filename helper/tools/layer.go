package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/vmm/cache/fstree"
)

// What a tool's layer holds.
const (
	// binDir has fend's launcher for each program, and is on the tool's PATH.
	binDir = "bin"
	// npmDir is npm's prefix, as the install left it. All of it is hostile.
	npmDir = "npm"
	// nodeDir has the Node that the tool was installed with, if it is written for Node.
	// So a project's version neither breaks the tool nor its addons.
	nodeDir = "node"
)

const (
	layerRevision = 1
	layerSpace    = 1e9
	maxPrograms   = 64
	maxManifest   = 4 << 20
)

// Path returns where a sandbox has one of the tool's programs.
func (w Want) Path(program string) string {
	return path.Join(guest.ToolDir(w.MountName()), binDir, program)
}

// copyOut adds what npm has installed to tree, and returns the names of the programs that it has linked.
func (in Install) copyOut(ctx context.Context, tree *fstree.Tree) (programs []string, _ error) {
	// Point absolute symlinks at the layer's path. The flags RH limit tar's transform to symlink targets.
	relink := fmt.Sprintf("--transform=s,^%s/,%s/%s/,RH", prefix, guest.ToolDir(in.MountName()), npmDir)
	if err := in.copyFolder(ctx, tree, npmDir, relink, "--directory="+prefix, "."); err != nil {
		return nil, err
	}
	entries, _ := tree.ReadDir(npmDir + "/bin") // a package with no programs has none
	for _, entry := range entries {
		if !entry.IsDir() && programName.MatchString(entry.Name()) {
			programs = append(programs, entry.Name())
		}
	}
	if len(programs) > maxPrograms {
		return nil, hint.Wrap(fmt.Errorf("%s has more than %d programs", in.Package, maxPrograms), facts.RunWithNpx)
	}
	return programs, nil
}

// copyFolder has the sandbox's tar write an archive, and adds that to tree, below dir.
func (in Install) copyFolder(ctx context.Context, tree *fstree.Tree, dir string, tarArgs ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	archive, writer := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := panics.Catch(func() error {
			return in.Sandbox(ctx, append([]string{"/bin/tar", "--create", "--file=-"}, tarArgs...), writer)
		})
		writer.CloseWithError(err)
		ended <- err
	}()
	batch, err := tree.ReadTar(archive, func(name string) string { return dir + "/" + name })
	if err == nil {
		const padding = 1 << 20 // tar fills its last block, and only then tells of a file that it could not read
		_, _ = io.CopyN(io.Discard, archive, padding)
		err = tree.Add(batch)
	}
	if archive.Close(); err != nil {
		cancel()
	}
	if err = cmp.Or(err, <-ended); err != nil {
		return fmt.Errorf("copy %s out of its sandbox: %w", in.Package, err)
	}
	return nil
}

var plainVersion = regexp.MustCompile(`^[0-9][0-9A-Za-z.+-]{0,127}$`)

func (in Install) version(tree *fstree.Tree) (string, error) {
	var manifest struct{ Version string }
	text := head(tree, path.Join(npmDir, "lib/node_modules", in.Package, "package.json"), maxManifest)
	if json.Unmarshal(text, &manifest) != nil || !plainVersion.MatchString(manifest.Version) {
		return "", hint.Wrap(fmt.Errorf("the install of %s left no package.json with a version", in.Package), "try another version of it")
	}
	return manifest.Version, nil
}

// head returns the start of a regular file, or nothing.
func head(tree *fstree.Tree, name string, size int64) []byte {
	file, err := tree.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, size))
	return text
}

// nodeShebang takes only flags that need no quoting. A script with others runs by its own first line.
var nodeShebang = regexp.MustCompile(`^#!\s*(?:\S*/env\s+(?:-S\s+)?|\S*/)node((?:[ \t]+[\w=.,:/-]+)*)[ \t]*\r?\n`)

func (in Install) addLaunchers(ctx context.Context, tree *fstree.Tree, programs []string) error {
	root := guest.ToolDir(in.MountName())
	for _, name := range programs {
		link := path.Join(npmDir, "bin", name)
		script, command := link, path.Join(root, link)
		if target, err := tree.ReadLink(link); err == nil {
			script = path.Join(path.Dir(link), target)
		}
		const longestLine = 256
		if shebang := nodeShebang.FindSubmatch(head(tree, script, longestLine)); shebang != nil {
			command = fmt.Sprintf("%s/%s/node%s %s", root, nodeDir, shebang[1], command)
			if _, err := fs.Stat(tree, nodeDir); err != nil {
				if err := in.copyFolder(ctx, tree, nodeDir, "--dereference", "--directory="+guest.RuntimeDir+"/bin", "node"); err != nil {
					return err
				}
			}
		}
		launcher := fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", command)
		if err := tree.Copy(path.Join(binDir, name), 0o755, int64(len(launcher)), strings.NewReader(launcher)); err != nil {
			return err
		}
	}
	return nil
}
