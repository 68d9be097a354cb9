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
	info         vmm.Info
	bootSettings bootSettings
	// places is final once the agent has mounted them.
	places guest.Places
	// disk is a VM's own disk. sawHostDiskFull is set once the host has had no room for it to grow.
	disk            state.Disk
	sawHostDiskFull atomic.Bool
	// diskFailed is set once the guest has met an error on its disk, and repaired if it fixed one at boot.
	diskFailed atomic.Bool
	repaired   bool
	// timeout is how long the guest may take to answer, by the latest command's settings.
	timeout atomic.Int64
	// runningVMs is [Manager.runningVMs].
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

	// ctx is cancelled, with the reason, when the instance has to end. ended is closed once nothing of it is left.
	ctx   context.Context
	end   context.CancelCauseFunc
	ended chan struct{}
	// stopping ends, with the reason, when a stop begins.
	stopping  context.Context
	beginStop context.CancelCauseFunc
}

func (in *instance) guestTimeout() time.Duration { return time.Duration(in.timeout.Load()) }

// supervise waits for the machine to die or for the instance to be stopped, and then tears it down.
func (in *instance) supervise() {
	defer in.tearDown()
	select {
	case <-in.machine.Done():
		in.fail(machineEnd(in.machine))
	case <-in.ctx.Done():
	}
	if isDeliberateStop(context.Cause(in.ctx)) {
		in.flush(true)
	}
}

func (in *instance) tearDown() {
	defer close(in.ended)
	in.end(nil)
	if in.agent != nil {
		in.agent.Close()
	}
	if in.machine != nil {
		in.machine.Stop()
	}
	// After a panic, one of these Close calls may never return. panics.Wait gives up on it, so that the
	// project can get a new sandbox.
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

// A stopError is the cause of a deliberate stop, as opposed to a failure.
type stopError struct{ error }

func (e stopError) Unwrap() error { return e.error }

func isDeliberateStop(cause error) bool {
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

// hostDiskFilled reports whether the host's disk has been full at any time during this boot. It stays
// true, because a guest whose writes have failed makes its disk read-only.
func (in *instance) hostDiskFilled() bool {
	if in.info.VM && in.disk.HostIsFull() {
		in.sawHostDiskFull.Store(true)
	}
	return in.sawHostDiskFull.Load()
}

// needsRestart reports whether a command has left damage that outlasts it: failed writes, or a process
// killed for lack of memory, which a file in /dev/shm may still be filling.
func (in *instance) needsRestart() bool { return in.hostDiskFilled() || in.oomKills() > 0 }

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

// flushTime is how long a guest gets to write out its disk. If that is not enough, the file system's
// journal recovers it.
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
	if _, err := in.agent.Flush(ctx, &control.FlushRequest{Stopping: stopping}); err == nil && stopping && !in.hostDiskFilled() {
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
	return in.failAfterCall(err)
}

// failAfterCall ends the instance because a call to the agent failed, and returns the best known
// cause. It waits a second first, because a dying machine reports its error later than its stream
// does.
func (in *instance) failAfterCall(call error) error {
	select {
	case <-in.ctx.Done():
	case <-time.After(time.Second):
		in.fail(errors.New(safetext.Line(status.Convert(call).Message(), 200)))
	}
	<-in.ended
	return context.Cause(in.ctx)
}

// heartbeat is how often a guest with commands must show that it answers. Each beat also corrects the
// guest's clock after the host has slept, and its share of descriptors as other VMs come and go.
const heartbeat = 2 * time.Second

func (in *instance) runHeartbeat(ctx context.Context) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			in.hostDiskFilled()
			// The call is cancelled with ctx. Otherwise a pause would leave it unanswered, and the guest
			// would be taken for dead.
			if in.sync(ctx, in.guestTimeout(), nil) != nil {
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

// lastLine picks the console line that best explains a failure. The agent's own error comes before the
// kernel panic that follows it.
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
