package process

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/fend-dev/fend/vmm"
)

func fakeCgroups(t *testing.T, membership string, files map[string]string) cgroupTree {
	t.Helper()
	tree := cgroupTree{mount: t.TempDir()}
	tree.membership = filepath.Join(tree.mount, "membership")
	files["membership"] = membership
	for name, content := range files {
		path := filepath.Join(tree.mount, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return tree
}

func TestLimitsGoWhereTheUserMaySetThem(t *testing.T) {
	sandbox := fmt.Sprint(cgroupPrefix, os.Getpid())
	pid := fmt.Sprint(os.Getpid())
	for name, tc := range map[string]struct {
		membership  string
		files, want map[string]string
	}{
		"version 1, beside an empty version 2": {
			"4:memory:/job:1\n2:cpu,cpuacct:/\n1:pids:/not/mounted\n0::/\n",
			map[string]string{"memory/job:1/tasks": "", "cpu,cpuacct/tasks": ""},
			map[string]string{
				"memory/job:1/" + sandbox + "/memory.limit_in_bytes":       "268435456",
				"memory/job:1/" + sandbox + "/memory.memsw.limit_in_bytes": "268435456",
				"memory/job:1/" + sandbox + "/cgroup.procs":                pid,
				"cpu,cpuacct/" + sandbox + "/cpu.cfs_period_us":            "100000",
				"cpu,cpuacct/" + sandbox + "/cpu.cfs_quota_us":             "300000",
				"cpu,cpuacct/" + sandbox + "/cgroup.procs":                 pid,
			},
		},
		"version 2, at the nearest that passes memory on": {
			"0::/user/apps/terminal.scope\n",
			map[string]string{
				"user/cgroup.subtree_control": "cpu memory pids\n", "user/cgroup.procs": "",
				"user/apps/cgroup.subtree_control": "cpu memory\n", "user/apps/cgroup.procs": "",
				"user/apps/terminal.scope/cgroup.subtree_control": "", "user/apps/terminal.scope/cgroup.procs": "",
			},
			map[string]string{
				"user/apps/" + sandbox + "/memory.max":      "268435456",
				"user/apps/" + sandbox + "/memory.swap.max": "0",
				"user/apps/" + sandbox + "/cpu.max":         "300000 100000",
				"user/apps/" + sandbox + "/cgroup.procs":    pid,
			},
		},
		"version 2 in a container":    {"0::/\n", map[string]string{"cgroup.subtree_control": "", "cgroup.procs": ""}, nil},
		"version 2 without the right": {"0::/session\n", map[string]string{"cgroup.subtree_control": "memory\n"}, nil},
		"no cgroups":                  {"", map[string]string{}, nil},
	} {
		tree := fakeCgroups(t, tc.membership, tc.files)
		made, err := limit(tree, os.Getpid(), vmm.Spec{CPUs: 3, Memory: 256 << 20})
		got := map[string]string{}
		for _, dir := range made {
			paths, _ := filepath.Glob(dir + "/*")
			for _, path := range paths {
				content, _ := os.ReadFile(path)
				got[path[len(tree.mount)+1:]] = string(content)
			}
		}
		if err != nil || !maps.Equal(got, tc.want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestOnlyAbandonedCgroupsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	const beyondAnyPID = 1 << 23
	stays := map[string]bool{fmt.Sprint(cgroupPrefix, beyondAnyPID): false, fmt.Sprint(cgroupPrefix, os.Getpid()): true, "other": true}
	for name := range stays {
		if err := os.Mkdir(filepath.Join(dir, name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	removeAbandoned(dir)
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: got %v, and staying should be %v", name, err, want)
		}
	}
}

func TestOOMKillsAreReadInBothVersions(t *testing.T) {
	tree := fakeCgroups(t, "", map[string]string{
		"v1/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n", "v2/memory.events": "max 9\noom 5\noom_kill 4\n",
	})
	for name, want := range map[string]int{"v1": 3, "v2": 4, "none": 0} {
		if got := (cgroups{tree.mount + "/cpu", tree.mount + "/" + name}).oomKills(); got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}
