package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/locks"
	"github.com/fend-dev/fend/files/mirror"
	"github.com/fend-dev/fend/files/watch"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
)

// boot starts the project's sandbox, and leaves nothing behind if it fails.
func (m *Manager) boot(ctx context.Context, req Request, chooseTools toolChooser) (_ *instance, err error) {
	if err := cmp.Or(checkOutsideShares(req, req.Client), checkOutsideShares(req, m.Programs.Helper())); err != nil {
		return nil, err
	}
	driver, notice, err := m.drivers(req).Choose(req.Isolation)
	if err != nil {
		return nil, err
	}
	in := &instance{info: driver.Info(), places: wantedPlaces(req), ended: make(chan struct{}), runningVMs: m.runningVMs}
	in.timeout.Store(int64(req.Config.Host.GuestTimeout))
	if in.bootSettings, err = bootSettingsOf(req); err != nil {
		return nil, err
	}
	// Choose the tools first, so that an unavailable version fails before the image's long download.
	if _, err := chooseTools(); err != nil {
		return nil, err
	}
	var spec vmm.Spec
	if in.image, spec, err = m.fetchImage(ctx, req, in.info.VM); err != nil {
		return nil, err
	}
	in.ctx, in.end = context.WithCancelCause(panics.WithHandler(context.Background(), in.panicked))
	in.stopping, in.beginStop = context.WithCancelCause(context.Background())
	defer func() {
		if err != nil {
			in.tearDown()
		}
	}()
	defer panics.AsError(&err)
	if notice != nil {
		cache.Notify(req.Report, notice)
	}

	if in.roots, err = in.image.Roots(); err != nil {
		return nil, err
	}
	disk, err := m.prepareData(req, in.info, &spec)
	if err != nil {
		return nil, err
	}
	in.disk, in.keepTemp = disk, req.keepTemp
	if in.runDir, err = os.MkdirTemp(m.RunDir, ""); err != nil {
		return nil, err
	}
	if in.info.VM {
		if spec.Layers, err = in.makeLayerFolder(m.Cache); err != nil {
			return nil, err
		}
	}
	spec.CPUs, spec.Memory = req.Config.VM.CPUs, req.Config.VM.Memory/units.MB*units.MB
	spec.Workspace, spec.GitDir, spec.RunDir = req.Project, req.Shares.GitDir, in.runDir
	if err := in.start(ctx, driver, spec); err != nil {
		m.Logger.Error("sandbox did not start", "project", req.Project, "error", err, "console", in.console())
		return nil, in.markIfImageOnTrial(err)
	}
	in.locks = locks.Serve(in.ctx, in.agent.Services, req.Project, req.Shares.GitDir)
	if in.mirror, err = mirror.Start(in.ctx, mirror.Options{
		Project: req.Project, StateDir: m.State.Dir(req.Project), Agent: control.NewCopiesClient(in.agent.Services), Private: req.Shares.Private,
		LostWrites: disk.Unchecked, Poll: watch.Polls("auto", req.Project), MaxBytes: max(req.Config.VM.Disk, disk.Size),
	}); err != nil {
		return nil, err
	}
	if in.repaired {
		cache.Notify(req.Report, facts.DiskRepaired{})
	}
	if in.info.VM {
		if err := m.State.DiskReady(req.Project, disk); err != nil {
			return nil, err
		}
	}
	if in.network, err = m.NewNetwork(req.Project, in.machine.Frames(), in.info.MTU, in.socketOwner, in.panicked); err != nil {
		return nil, err
	}
	m.Logger.Info("sandbox started", "project", req.Project, "driver", in.info.Name, "pid", in.machine.PID())
	return in, nil
}

// wantedPlaces is where the guest is asked to show the host's folders.
func wantedPlaces(req Request) guest.Places {
	places := guest.Places{Project: cmp.Or(req.SeenAt, req.Project), Git: req.Shares.GitDir}
	if !guest.MayKeepPath(places.Project) {
		places.Project = guest.Workspace
	}
	if places.Git != "" && !guest.MayKeepPath(places.Git) {
		places.Git = guest.GitDir
	}
	return places
}

func (m *Manager) prepareData(req Request, driver vmm.Info, spec *vmm.Spec) (disk state.Disk, err error) {
	record, err := m.State.Update(req.Project, func(r *state.Record) { r.Driver, r.Accelerated = driver.Name, driver.Accelerated })
	if err != nil {
		return disk, err
	}
	if !driver.VM {
		spec.Data, err = m.State.DataFolder(req.Project)
		return disk, err
	}
	disk, err = m.State.Disk(record, req.Config.VM.Disk)
	if disk.Size > req.Config.VM.Disk {
		cache.Notify(req.Report, facts.DiskNotShrunk{Size: disk.Size})
	}
	spec.Data = disk.Path
	return disk, err
}

// emulationFactor is how much longer an emulated guest may take to boot.
const emulationFactor = 4

// start brings the machine up as far as the agent being ready for commands.
func (in *instance) start(ctx context.Context, driver vmm.Driver, spec vmm.Spec) (err error) {
	limit := in.guestTimeout()
	if !in.info.Accelerated {
		limit *= emulationFactor
	}
	silent := fmt.Errorf("the guest did not answer within %v", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, silent)
	defer cancel()
	defer func() {
		if err != nil {
			err = in.explainBoot(ctx, err)
		}
	}()
	if in.machine, err = driver.Start(ctx, spec); err != nil {
		return err
	}
	if in.agent, err = control.Connect(ctx, in.machine.Control()); err != nil {
		return err
	}
	return in.mountData(ctx)
}

// explainBoot words the error of a failed boot. It looks for the cause, such as a VM that died,
// because the error itself is usually just a closed stream.
func (in *instance) explainBoot(ctx context.Context, err error) error {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return context.Cause(ctx)
	case errors.Is(err, control.ErrOtherAgent):
		return programs.Reinstall(err)
	case ctx.Err() != nil:
		err = hint.Wrap(context.Cause(ctx), facts.RaiseGuestTimeout)
	case in.machine != nil && hint.Of(err) == "":
		select {
		case <-in.machine.Done():
			err = machineEnd(in.machine)
		case <-time.After(time.Second):
		}
	}
	if hint.Of(err) == "" {
		err = hint.Wrap(err, facts.CheckMemory)
	}
	if last := lastLine(in.console()); last != "" {
		err = fmt.Errorf("%w; its last words: %s", err, last)
	}
	return fmt.Errorf("the sandbox did not start: %w", err)
}

func (in *instance) socketOwner(ctx context.Context, s session.Socket) (session.Owner, error) {
	owner, err := in.agent.SocketOwner(ctx, &control.Socket{
		Link: uint32(s.Link), Protocol: s.Protocol, Local: plain(s.Local), Remote: plain(s.Remote),
	})
	return session.Owner{CommandID: owner.GetCommandId(), Process: owner.GetProcess(), Package: owner.GetPackage(), SecretFiles: owner.GetSecretFiles()}, err
}

func plain(end netip.AddrPort) string {
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port()).String()
}
