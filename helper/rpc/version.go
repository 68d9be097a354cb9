package rpc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

var errRetiring = errors.New("the helper is stopping")

// A VersionCheck handles a client of another version, as after an upgrade. An idle helper exits, so
// that the client can start a new one. A busy helper refuses the call, because it might not enforce
// what a newer client asks for, and its commands keep running.
type VersionCheck struct {
	program string
	// started is the program's file as it was when it started.
	started os.FileInfo
	retire  func()

	mu     sync.Mutex
	active int
	closed bool
}

// anyVersion has the calls that a client of any version may make, and that keep no
// helper from retiring: those that only read, that stay open, or that stop something.
var anyVersion = []string{
	api.Helper_Status_FullMethodName, api.Helper_Stop_FullMethodName, api.Helper_Shutdown_FullMethodName,
	api.Helper_GetPolicy_FullMethodName, api.Helper_Explain_FullMethodName, api.Helper_Suggest_FullMethodName, api.Helper_Log_FullMethodName,
	api.Helper_Questions_FullMethodName, api.Helper_Answer_FullMethodName, api.Projects_Watch_FullMethodName,
	api.Secrets_ListSecrets_FullMethodName, api.Secrets_RevokeSecret_FullMethodName, api.Secrets_RemoveSecret_FullMethodName,
	api.Changes_List_FullMethodName, api.Changes_Diff_FullMethodName, api.Changes_Review_FullMethodName,
	api.Viewer_ListCalls_FullMethodName, api.Viewer_SumCalls_FullMethodName, api.Viewer_ExportCalls_FullMethodName,
	api.Viewer_ListCommands_FullMethodName, api.Viewer_WatchCalls_FullMethodName,
}

// admit checks the version in a call's first request.
func (v *VersionCheck) admit(method string, request any) (leave func(), err error) {
	if slices.Contains(anyVersion, method) {
		return func() {}, nil
	}
	var from *api.Caller
	switch request := request.(type) {
	case *api.RunRequest:
		from = request.GetStart().GetCaller()
	case *api.FixRequest:
		from = request.GetAudit().GetCaller()
	case interface{ GetCaller() *api.Caller }:
		from = request.GetCaller()
	}
	return v.enter(from.GetVersion())
}

// NewVersionCheck returns the check for the helper at program. retire makes that helper stop.
func NewVersionCheck(program string, retire func()) *VersionCheck {
	started, _ := os.Stat(program)
	return &VersionCheck{program: program, started: started, retire: retire}
}

// enter admits a call from a client of the given version. An empty version always matches. The helper
// counts as busy until leave is called.
func (v *VersionCheck) enter(version string) (leave func(), err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	other := version != "" && version != api.Version
	if !v.closed && v.active == 0 && (other || (version != "" && v.replaced())) {
		v.closed = true
		v.retire()
	}
	if v.closed {
		return nil, errRetiring
	}
	if other {
		err := fmt.Errorf("this is fend %s, and the helper is fend %s and still runs a command", version, api.Version)
		return nil, hint.Wrap(err, facts.FinishOrStopDaemon)
	}
	v.active++
	return sync.OnceFunc(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.active--
	}), nil
}

// replaced reports whether the helper's program has been rebuilt, perhaps with the same version. A running
// program cannot be written to, so a new build is always a new file.
func (v *VersionCheck) replaced() bool {
	now, err := os.Stat(v.program)
	return err != nil || v.started == nil || !os.SameFile(now, v.started)
}

// RetireIfIdle stops the helper unless it serves a call.
func (v *VersionCheck) RetireIfIdle() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.active == 0 {
		v.closed = true
		v.retire()
	}
}

// Close refuses all further calls.
func (v *VersionCheck) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
}
