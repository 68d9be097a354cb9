package command

import (
	"maps"
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/jsonstore"
	"github.com/fend-dev/fend/network/calllog"
)

const retentionVariable = "FEND_LOG_RETENTION"

var retentionStore = jsonstore.File{Name: "retention.json", Loss: "the times that " + retentionVariable + " set for single projects"}

// storedRetention has the projects whose latest command had the variable. It is
// on disk so that a command elsewhere does not cut a longer time short after a restart.
type storedRetention struct {
	jsonstore.Header
	Projects map[string]time.Duration `json:"nanoseconds,omitempty"`
}

// setRetention tells the call log how long to keep rows. Only running a command calls it, because it
// deletes old rows. The caller's FEND_LOG_RETENTION can shorten the time for its own project only.
func (r *Runner) setRetention(c caller.Caller, cfg *config.Config) {
	retention, err := r.retention(c, cfg)
	if err != nil {
		r.Logger.Warn("the call log keeps its retention", "error", err)
		return
	}
	r.Calls.SetRetention(retention)
}

func (r *Runner) retention(c caller.Caller, cfg *config.Config) (calllog.Retention, error) {
	name, others := r.Scratch.Name(c.Root), cfg.Host.LogRetention
	var own time.Duration
	if c.Env[retentionVariable] != "" {
		env := maps.Clone(c.Env)
		delete(env, retentionVariable)
		plain, err := r.Callers.Config(caller.Caller{Env: env})
		if err != nil {
			return calllog.Retention{}, err
		}
		own, others = cfg.Host.LogRetention, max(others, plain.Host.LogRetention)
	}
	var stored storedRetention
	err := retentionStore.Read(r.Paths.Home, &stored)
	if err == nil && stored.Projects[name] != own {
		err = retentionStore.Update(r.Paths.Home, func() (any, error) {
			stored = storedRetention{Header: jsonstore.Current()}
			err := retentionStore.Read(r.Paths.Home, &stored)
			if stored.Projects == nil {
				stored.Projects = map[string]time.Duration{}
			}
			if stored.Projects[name] = own; own == 0 {
				delete(stored.Projects, name)
			}
			return stored, err
		})
	}
	return calllog.Retention{Default: others, Projects: stored.Projects}, err
}
