package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/locks"
	"github.com/fend-dev/fend/files/mirror"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/image"
)

// An instance is one boot of a project's sandbox.
type instance struct {
	info  vmm.Info
	shape shape
	// places is final once the agent has mounted them.
	places guest.Places
	// disk is a VM's, and wasStarved says that the host has had no room for it.
	disk       state.Disk
	wasStarved atomic.Bool
	// diskFailed says that the guest has met an error on it, and repaired that it has mended one at boot.
	diskFailed atomic.Bool
	repaired   bool
	// timeout is how long the guest may take to answer, by the latest command's settings.
	timeout atomic.Int64
	// runningVMs is the manager's.
	runningVMs func() int

	image    *image.Image
	imageUse imageUse
	// keepTemp is set for a boot that does not empty /tmp.
	keepTemp bool
	// roots are the image's own CA certificates.
	roots   []byte
	choices choices
	homes   homes
	// mounting guards mounted, which has the least recently used first.
	mounting          sync.Mutex
	mounted           []*mountedLayer
	removeLayerFolder func()

	runDir  string
	machine vmm.Machine
	agent   *control.Conn
	network *session.Network
	locks   *locks.Server
	mirror  *mirror.Mirror
	// files is what the guest has of the host's files.
	files map[string][]byte

	// ctx ends with the reason why the instance must, and ended is closed
	// once nothing of it is left.
	ctx   context.Context
	end   context.CancelCauseFunc
	ended chan struct{}
	// stopping ends, with the reason, when a stop begins.
	stopping  context.Context
	beginStop context.CancelCauseFunc
}

func (in *instance) patience() time.Duration { return time.Duration(in.timeout.Load()) }

// live waits for the instance to end or to be ended, and then dismantles it.
func (in *instance) live() {
	defer in.dismantle()
	select {
	case <-in.machine.Done():
		in.fail(machineEnd(in.machine))
	case <-in.ctx.Done():
	}
	if orderly(context.Cause(in.ctx)) {
		in.flush(true)
	}
}

func (in *instance) dismantle() {
	defer close(in.ended)
	in.end(nil)
	if in.agent != nil {
		in.agent.Close()
	}
	if in.machine != nil {
		in.machine.Stop()
	}
	// After a panic one of these may never return, and the project must still get a new sandbox.
	closeIf := func(exists bool, closePart func()) {
		if exists {
			_ = panics.Wait(in.ctx, func() error { closePart(); return nil }) // a panic has been logged
		}
	}
	closeIf(in.locks != nil, func() { in.locks.Close() })
	closeIf(in.mirror != nil, func() { in.mirror.Close() })
	closeIf(in.network != nil, func() { in.network.Close() })
	if in.runDir != "" {
		_ = os.RemoveAll(in.runDir) // else the next helper does it
	}
	in.releaseLayers()
}

// A stopError ends an instance that is in good order.
type stopError struct{ error }

func (e stopError) Unwrap() error { return e.error }

func orderly(cause error) bool {
	_, ok := errors.AsType[stopError](cause)
	return ok
}

func (in *instance) gone() bool {
	select {
	case <-in.ended:
		return true
	default:
		return false
	}
}

func (in *instance) oomKills() int {
	if counter, ok := in.machine.(vmm.OOMCounter); ok {
		return counter.OOMKills()
	}
	return 0
}

// starved stays true once it was: a guest whose writes have failed makes its disk read-only.
func (in *instance) starved() bool {
	if in.info.VM && in.disk.Starved() {
		in.wasStarved.Store(true)
	}
	return in.wasStarved.Load()
}

// spoiled reports harm that outlives the command that did it. What filled the
// memory, for one, may be a file in /dev/shm.
func (in *instance) spoiled() bool { return in.starved() || in.oomKills() > 0 }

// stop ends the instance and waits. Commands that still run fail with reason.
func (in *instance) stop(reason error) {
	in.end(stopError{reason})
	<-in.ended
}

func (in *instance) fail(cause error) {
	in.end(hint.Wrap(fmt.Errorf("the sandbox was lost: %w", cause),
		"run the command again, which starts a new one; helper.log in FEND_HOME has the guest's last output"))
}

func (in *instance) panicked(bug error) { in.end(fmt.Errorf("the sandbox was ended: %w", bug)) }

func machineEnd(machine vmm.Machine) error {
	if err := machine.Err(); err != nil {
		return err
	}
	return errors.New("the guest shut down or crashed")
}

// flushTime is for a guest to write out its disk. After it, the journal must do.
const flushTime = 5 * time.Second

func (in *instance) flush(stopping bool) {
	if !in.info.VM {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	if in.machine.Resume(ctx) != nil {
		return
	}
	if _, err := in.agent.Flush(ctx, &control.FlushRequest{Stopping: stopping}); err == nil && stopping && !in.starved() {
		in.disk.MarkClosed()
	}
}

// sync sets the guest's clock, files and budget of descriptors. If the guest does
// not answer within limit, the instance has ended by the time sync returns.
func (in *instance) sync(ctx context.Context, limit time.Duration, files map[string][]byte) error {
	call, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	descriptors := in.info.Descriptors.PerVM(in.runningVMs())
	response, err := in.agent.Sync(call, &control.SyncRequest{Time: time.Now().UnixNano(), Files: files, Descriptors: uint32(descriptors)})
	switch deadline, _ := call.Deadline(); {
	case err == nil:
		in.diskFailed.Store(response.GetDiskFailed())
		return nil
	case ctx.Err() != nil && in.ctx.Err() == nil:
		return ctx.Err()
	case !time.Now().Before(deadline):
		in.fail(fmt.Errorf("the guest did not answer for %v", limit))
	}
	return in.broken(err)
}

// broken ends the instance over a failed call, and returns the best known cause:
// a machine that dies takes a moment longer to say so than its stream does.
func (in *instance) broken(call error) error {
	select {
	case <-in.ctx.Done():
	case <-time.After(time.Second):
		in.fail(errors.New(safetext.Line(status.Convert(call).Message(), 200)))
	}
	<-in.ended
	return context.Cause(in.ctx)
}

// heartbeat is how often a guest with commands must show that it answers. It
// also sets the clock right after the host has slept, and the budget as other VMs come and go.
const heartbeat = 2 * time.Second

func (in *instance) watch(ctx context.Context) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			in.starved()
			// The call ends with ctx, or a pause after it would pass for a dead guest.
			if in.sync(ctx, in.patience(), nil) != nil {
				return
			}
		}
	}
}

func (in *instance) console() string {
	if in.machine == nil {
		return ""
	}
	return in.machine.Console()
}

// lastLine prefers the agent's own complaint to the kernel panic that follows it.
func lastLine(console string) string {
	for _, marker := range []string{"fend-agent: ", "Kernel panic"} {
		if _, rest, ok := strings.Cut(console, marker); ok {
			line, _, _ := strings.Cut(rest, "\n")
			return safetext.Line(strings.TrimSpace(marker+line), 300)
		}
	}
	console = strings.TrimSpace(console)
	return safetext.Line(console[strings.LastIndexByte(console, '\n')+1:], 300)
}
