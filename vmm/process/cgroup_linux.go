package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/vmm"
)

// cgroupTree says where the cgroups are, and which ones this process is in.
type cgroupTree struct{ mount, membership string }

var hostCgroups = cgroupTree{mount: "/sys/fs/cgroup", membership: "/proc/self/cgroup"}

// A parent is a cgroup below which this user may set one controller's limit.
type parent struct {
	dir string
	v1  bool
}

// parents returns a parent for each controller that the user may use.
func (t cgroupTree) parents() map[string]parent {
	found := map[string]parent{}
	membership, _ := os.ReadFile(t.membership)
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		place := parent{dir: filepath.Join(t.mount, fields[1], fields[2]), v1: true}
		controllers := strings.Split(fields[1], ",")
		if fields[1] == "" {
			place, controllers = t.unifiedParent(fields[2])
		}
		if unix.Access(place.dir, unix.W_OK) == nil {
			for _, controller := range controllers {
				found[controller] = place
			}
		}
	}
	return found
}

// unifiedParent finds a parent in cgroup v2. It searches upward, since there a cgroup that
// holds processes cannot pass controllers on to children.
func (t cgroupTree) unifiedParent(own string) (parent, []string) {
	for path := own; ; path = filepath.Dir(path) {
		dir := filepath.Join(t.mount, path)
		enabled, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))
		controllers := strings.Fields(string(enabled))
		if slices.Contains(controllers, "memory") && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil {
			return parent{dir: dir}, controllers
		}
		if path == filepath.Dir(path) {
			return parent{}, nil
		}
	}
}

const (
	cpuPeriod = 100_000
	// maxTasks leaves the agent room above what its commands may start.
	maxTasks = 10_000
)

type setting struct {
	file, value string
	// optional files are absent from a kernel that does not account for swap.
	optional bool
}

func settings(controller string, v1 bool, spec vmm.Spec) []setting {
	memory, quota := strconv.FormatInt(spec.Memory, 10), strconv.Itoa(spec.CPUs*cpuPeriod)
	switch {
	case controller == "memory" && v1:
		return []setting{{"memory.limit_in_bytes", memory, false}, {"memory.memsw.limit_in_bytes", memory, true}}
	case controller == "memory":
		return []setting{{"memory.max", memory, false}, {"memory.swap.max", "0", true}}
	case controller == "cpu" && v1:
		// Version 1 refuses a quota above the parent's, which then holds instead.
		return []setting{{"cpu.cfs_period_us", strconv.Itoa(cpuPeriod), false}, {"cpu.cfs_quota_us", quota, true}}
	case controller == "cpu":
		return []setting{{"cpu.max", quota + " " + strconv.Itoa(cpuPeriod), false}}
	default:
		return []setting{{"pids.max", strconv.Itoa(maxTasks), false}}
	}
}

// cgroups are the folders that hold one sandbox's limits.
type cgroups []string

// limit puts pid under every limit that the user may set.
func limit(tree cgroupTree, pid int, spec vmm.Spec) (made cgroups, err error) {
	parents := tree.parents()
	for _, controller := range []string{"memory", "cpu", "pids"} {
		place, ok := parents[controller]
		if !ok {
			continue
		}
		dir := filepath.Join(place.dir, cgroupPrefix+strconv.Itoa(pid))
		if !slices.Contains(made, dir) {
			removeAbandoned(place.dir)
			if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
				return made, fmt.Errorf("limit the sandbox's %s: %w", controller, err)
			}
			made = append(made, dir)
		}
		for _, s := range append(settings(controller, place.v1, spec), setting{file: "cgroup.procs", value: strconv.Itoa(pid)}) {
			if err := os.WriteFile(filepath.Join(dir, s.file), []byte(s.value), 0o644); err != nil && !s.optional {
				return made, fmt.Errorf("limit the sandbox's %s: %w", controller, err)
			}
		}
	}
	return made, nil
}

const cgroupPrefix = "fend-sandbox-"

// removeAbandoned clears up after a helper that was killed.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if number, ok := strings.CutPrefix(entry.Name(), cgroupPrefix); ok {
			if pid, err := strconv.Atoi(number); err == nil && !alive(pid) {
				_ = unix.Rmdir(filepath.Join(dir, entry.Name())) // the kernel refuses one that is in use
			}
		}
	}
}

func alive(pid int) bool {
	state, _ := stat(pid)
	return state != 0 && state != 'Z'
}

func (c cgroups) remove() {
	for _, dir := range c {
		_ = unix.Rmdir(dir) // else it goes with the abandoned ones
	}
}

func (c cgroups) oomKills() int {
	for _, dir := range c {
		for _, name := range []string{"memory.events", "memory.oom_control"} {
			events, _ := os.ReadFile(filepath.Join(dir, name))
			for line := range strings.Lines(string(events)) {
				if value, ok := strings.CutPrefix(line, "oom_kill "); ok {
					kills, _ := strconv.Atoi(strings.TrimSpace(value))
					return kills
				}
			}
		}
	}
	return 0
}
