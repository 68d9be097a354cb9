package qemu

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/share"
)

func (d *driver) Start(ctx context.Context, spec vmm.Spec) (vmm.Machine, error) {
	if err := vmm.Usable(d); err != nil {
		return nil, err
	}
	spec.Arch = cmp.Or(spec.Arch, d.Arch)
	if spec.Arch != d.Arch {
		return nil, fmt.Errorf("a driver for %s guests cannot start one for %s", d.Arch, spec.Arch)
	}
	if err := check(spec); err != nil {
		return nil, err
	}
	program, ok := d.Env.LookPath(programName(d.Arch), func(path string) bool { return within(spec.Workspace, path) })
	if !ok {
		err := fmt.Errorf("the only %s on PATH is inside the project", programName(d.Arch))
		return nil, hint.Wrap(err, "%s", installAdvice(d.host.osRelease(), d.Arch))
	}
	can := features{hostArch: d.host.arch, kvm: d.Info().Accelerated, seccomp: hasSeccomp(ctx, program), mtu: d.MTU}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var servers []*exec.Cmd
	for _, folder := range spec.Shares() {
		server := exec.Command(d.ShareProgram, slices.Concat(d.ShareCommand, []string{folder.Dir})...)
		if folder.ReadOnly {
			server.Args = append(server.Args, share.ReadOnly)
		}
		servers = append(servers, server)
	}
	return launch(exec.Command(program, arguments(spec, can)...), servers, spec.Layers)
}

func check(spec vmm.Spec) error {
	if spec.CPUs < 1 || spec.Memory < 1<<20 || spec.Memory%(1<<20) != 0 {
		err := fmt.Errorf("a VM cannot have %d CPUs and %d bytes of memory", spec.CPUs, spec.Memory)
		return hint.Wrap(err, "set vm.cpus to 1 or more, and vm.memory to a whole number of megabytes")
	}
	for _, part := range []struct {
		name, path string
		optional   bool
	}{
		{"kernel", spec.Kernel, false}, {"initramfs", spec.Initramfs, false}, {"project folder", spec.Workspace, false},
		{"root disk", spec.Root, true}, {"folder of layers", string(spec.Layers), true}, {"data disk", spec.Data, true},
		{"git folder", spec.GitDir, true},
	} {
		if part.path == "" && part.optional {
			continue
		}
		if !filepath.IsAbs(part.path) {
			return fmt.Errorf("the VM's %s, %q, is not an absolute path", part.name, part.path)
		}
		if _, err := os.Stat(part.path); err != nil {
			return fmt.Errorf("find the VM's %s: %w", part.name, err)
		}
	}
	return nil
}

// within reports whether path is in dir, by its name or through a symlink. The guest could
// change such a file.
func within(dir, path string) bool {
	spellings := func(path string) []string {
		resolved, _ := filepath.EvalSymlinks(path) // empty if it fails
		return []string{path, cmp.Or(resolved, path)}
	}
	for _, d := range spellings(dir) {
		for _, p := range append(spellings(path), spellings(filepath.Dir(path))...) {
			if strings.HasPrefix(p+"/", d+"/") {
				return true
			}
		}
	}
	return false
}

// hasSeccomp is false only if QEMU itself rejects the option.
func hasSeccomp(ctx context.Context, program string) bool {
	probe := exec.CommandContext(ctx, program, "-sandbox", "on", "-version")
	probe.Env, probe.Dir = []string{}, "/"
	output, err := probe.CombinedOutput()
	return err == nil || !bytes.Contains(output, []byte("-sandbox"))
}

// launch starts the programs, joined to each other and to the machine.
func launch(qemu *exec.Cmd, servers []*exec.Cmd, layers vmm.LayerFolder) (_ vmm.Machine, err error) {
	m := &machine{LayerFolder: layers, done: make(chan struct{}), stop: make(chan struct{})}
	serverEnds := make([]*os.File, len(servers))
	defer func() {
		for _, file := range append(qemu.ExtraFiles, serverEnds...) {
			if file != m.qemuControl {
				vmm.CloseAll(file)
			}
		}
		if err != nil {
			m.killServers()
			m.closeSockets()
		}
	}()
	// These are in the order of QEMU's inherited descriptors. QEMU makes its ends non-blocking itself.
	ends := []**os.File{&m.control, &m.frames, &m.consoleSocket, &m.monitor}
	for i := range serverEnds {
		ends = append(ends, &serverEnds[i])
	}
	for _, ours := range ends {
		pair := vmm.StreamPair
		if ours == &m.frames {
			pair = vmm.FramePair
		}
		var theirs *os.File
		if *ours, theirs, err = pair(); err != nil {
			return nil, err
		}
		qemu.ExtraFiles = append(qemu.ExtraFiles, theirs)
	}
	m.qemuControl = qemu.ExtraFiles[0]

	for i, cmd := range servers {
		cmd.Env, cmd.Dir, cmd.Stderr, cmd.ExtraFiles = []string{}, "/", &m.serverLog, serverEnds[i:i+1]
		server, err := vmm.StartChild(cmd)
		if err != nil {
			return nil, hint.Wrap(fmt.Errorf("start the file server: %w", err), "reinstall fend")
		}
		m.servers = append(m.servers, server)
	}
	qemu.Env, qemu.Dir, qemu.Stderr = []string{}, "/", &m.qemuLog
	if m.qemu, err = vmm.StartChild(qemu); err != nil {
		return nil, hint.Wrap(fmt.Errorf("start QEMU: %w", err), "reinstall QEMU")
	}
	go m.supervise()
	return m, nil
}
