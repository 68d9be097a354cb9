package qemu

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	can := abilities{hostArch: d.host.arch, kvm: d.Info().Accelerated, seccomp: hasSeccomp(ctx, program)}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return launch(exec.Command(program, arguments(spec, can)...), exec.Command(d.ShareProgram, share.Command, spec.Workspace))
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
		{"root disk", spec.Root, true}, {"runtime disk", spec.Runtime, true}, {"data disk", spec.Data, true},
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

// within reports whether the guest could change what path names.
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

// launch starts both programs, joined to each other and to the machine.
func launch(qemu, server *exec.Cmd) (_ vmm.Machine, err error) {
	m := &machine{done: make(chan struct{}), stop: make(chan struct{})}
	var serverEnd *os.File
	defer func() {
		for _, file := range append(qemu.ExtraFiles, serverEnd) {
			if file != m.qemuControl {
				closeAll(file)
			}
		}
		if err != nil {
			m.closeSockets()
		}
	}()
	// In the order of QEMU's descriptors. It makes its ends non-blocking itself.
	for _, link := range []struct {
		ours **os.File
		pair func() (ours, theirs *os.File, err error)
	}{
		{&m.control, vmm.StreamPair}, {&m.frames, vmm.FramePair}, {&m.consoleSocket, vmm.StreamPair},
		{&m.monitor, vmm.StreamPair}, {&serverEnd, vmm.StreamPair},
	} {
		var theirs *os.File
		if *link.ours, theirs, err = link.pair(); err != nil {
			return nil, err
		}
		qemu.ExtraFiles = append(qemu.ExtraFiles, theirs)
	}
	m.qemuControl = qemu.ExtraFiles[0]
	server.ExtraFiles = []*os.File{serverEnd}
	for _, cmd := range []*exec.Cmd{qemu, server} {
		cmd.Env, cmd.Dir = []string{}, "/"
	}
	qemu.Stderr, server.Stderr = &m.qemuLog, &m.serverLog

	if m.server, err = vmm.StartChild(server); err != nil {
		return nil, hint.Wrap(fmt.Errorf("start the file server: %w", err), "reinstall fend")
	}
	if m.qemu, err = vmm.StartChild(qemu); err != nil {
		m.server.Kill()
		return nil, hint.Wrap(fmt.Errorf("start QEMU: %w", err), "reinstall QEMU")
	}
	go m.supervise()
	return m, nil
}

// closeAll passes over nil files.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
