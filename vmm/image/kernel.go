package image

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/mikelolasagasti/xz"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian"
)

// The modules that the agent needs, unless they are built in. Only one
// transport loads those for vsock.
var (
	bootModules = []string{
		"virtio_pci", "virtio_blk", "virtio_net", "virtio_console", "virtio_rng",
		"fuse", "virtiofs", "ext4", "erofs", "macvlan", "inet_diag", "tcp_diag", "udp_diag",
	}
	vsockModules = []string{"vsock", "vmw_vsock_virtio_transport", "vsock_loopback"}
)

const kernelPrefix = "linux-image-"

// kernelPackage returns the package that Debian's cloud kernel metapackage currently depends on.
func kernelPackage(index *debian.Index, arch string) (*debian.Package, error) {
	meta := kernelPrefix + "cloud-" + arch
	packages, err := index.Resolve([]string{meta}, []string{"kmod", "linux-base", "initramfs-tools"})
	if err != nil {
		return nil, err
	}
	for _, p := range packages {
		if p.Name != meta && strings.HasPrefix(p.Name, kernelPrefix) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("%s depends on no kernel", meta)
}

// A kernel is what the image needs of the kernel's package.
type kernel struct {
	binary  []byte
	builtIn map[string]bool
	// packed has each module as xz, by name.
	packed map[string][]byte
}

func attachKernel(d *cache.Draft, arch string, files io.Reader) error {
	k, err := readKernel(files)
	if err != nil {
		return err
	}
	if err := vmm.CheckKernel(bytes.NewReader(k.binary), arch); err != nil {
		return err
	}
	var archive cpio
	dir := strings.TrimPrefix(guest.ModulesDir, "/")
	if err := k.addModules(&archive, dir, bootModules); err != nil {
		return err
	}
	if err := k.addModules(&archive, dir+"/vsock", vsockModules); err != nil {
		return err
	}
	return errors.Join(d.Attach(kernelFile, k.binary), d.Attach(modulesFile, archive.Bytes()))
}

func readKernel(files io.Reader) (*kernel, error) {
	k := &kernel{builtIn: map[string]bool{}, packed: map[string][]byte{}}
	archive := tar.NewReader(files)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return k, nil
		}
		if err != nil {
			return nil, err
		}
		switch base := path.Base(header.Name); {
		case header.Typeflag != tar.TypeReg:
		case strings.HasPrefix(base, "vmlinuz"):
			k.binary, err = io.ReadAll(archive)
		case strings.HasSuffix(base, ".ko.xz"):
			k.packed[moduleName(base)], err = io.ReadAll(archive)
		case base == "modules.builtin":
			var list []byte
			list, err = io.ReadAll(archive)
			for name := range strings.FieldsSeq(string(list)) {
				k.builtIn[moduleName(name)] = true
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return strings.ReplaceAll(name, "-", "_")
}

// addModules puts modules in dir, numbered so that each follows those it depends on.
func (k *kernel) addModules(archive *cpio, dir string, names []string) error {
	archive.add(dir, modeDir|0o755, nil)
	count := 0
	var add func(name string) error
	add = func(name string) error {
		if k.builtIn[name] {
			return nil
		}
		// Mark the module as present, so that it is added only once.
		k.builtIn[name] = true
		module, depends, err := k.module(name)
		if err != nil {
			return fmt.Errorf("kernel module %s: %w", name, err)
		}
		for _, other := range depends {
			if err := add(moduleName(other)); err != nil {
				return err
			}
		}
		count++
		archive.add(fmt.Sprintf("%s/%02d-%s.ko", dir, count, name), modeFile|0o644, module)
		return nil
	}
	for _, name := range names {
		if err := add(name); err != nil {
			return err
		}
	}
	return nil
}

func (k *kernel) module(name string) (module []byte, depends []string, err error) {
	packed, ok := k.packed[name]
	if !ok {
		return nil, nil, errors.New("the package lacks it")
	}
	r, err := xz.NewReader(bytes.NewReader(packed), 0)
	if err != nil {
		return nil, nil, err
	}
	if module, err = io.ReadAll(r); err != nil {
		return nil, nil, err
	}
	object, err := elf.NewFile(bytes.NewReader(module))
	if err != nil {
		return nil, nil, err
	}
	section := object.Section(".modinfo")
	if section == nil {
		return nil, nil, errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			depends = slices.Concat(depends, strings.Split(list, ","))
		}
	}
	return module, depends, err
}
