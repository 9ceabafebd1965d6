//go:build linux

package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/sandbox/filter"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// The gvisor back end builds the usual sandbox, and starts runsc in it, with the sandbox's root as the
// container's. So the view, the stage and the limits are the same, and code that gets out of gVisor is
// still in the namespaces.

// runsc's own files lie under /dev, where the program sees gVisor's devices in their place.
const (
	runscProgram = "/dev/.runsc/runsc"
	runscBundle  = "/dev/.runsc/bundle"
)

// FindRunsc returns the real path of gVisor's program.
func FindRunsc() (string, error) {
	file, err := exec.LookPath("runsc")
	if err == nil {
		file, err = filepath.EvalSymlinks(file)
	}
	if err != nil {
		return "", advice.Hint(errors.New("--isolation gvisor needs runsc, which is not on PATH"), "install it, as with `sudo apt install runsc`")
	}
	return file, nil
}

// hostTasks returns how many tasks runsc needs for a limit on the program's, which gVisor itself holds.
func hostTasks(limit int) int {
	const ofRunsc, perTask = 512, 4
	if limit == 0 {
		return 0
	}
	return min(ofRunsc+perTask*limit, 4<<20)
}

// addGVisor turns a plan that starts the program into one that starts runsc.
func (r *run) addGVisor(p *plan.Plan, l *layout) error {
	runsc, err := FindRunsc()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program, for gVisor to start: %w", err)
	}
	for at, host := range map[string]string{runscProgram: runsc, plan.GuestInit: self} {
		shown := node(plan.Bind, at, 0, "")
		shown.host, shown.IsFile = host, true
		l.put(shown)
	}
	config, err := json.Marshal(r.container())
	if err != nil {
		return err
	}
	guest := plan.Plan{Args: p.Args, Env: p.Env, Candidates: p.Candidates}
	if guest.Filter, err = filter.Compile(filter.Options{Guest: true, FakeChown: true}); err != nil {
		return err
	}
	l.put(node(plan.File, plan.GuestPlan, 0o444, guest.Encode()))
	l.put(node(plan.File, runscBundle+"/config.json", 0o444, string(config)))
	l.put(scratch(plan.RunscState, 0o700))
	// The kernel lets runsc mount a /proc only if none of this one is covered. The program sees gVisor's.
	delete(l.items, "/proc/sys")
	delete(l.items, "/proc/keys")

	// gVisor's own network stack has only a loopback. To reach the gateway, it has to pass sockets to the namespace's.
	network := "none"
	if r.Networked {
		network = "host"
	}
	p.Candidates, p.Env, p.Runsc = []string{runscProgram}, nil, true
	p.Args = []string{
		"runsc", "--rootless", "--ignore-cgroups", "--overlay2=none", "--network=" + network, "--root=" + plan.RunscState,
		"run", "--bundle=" + runscBundle, "--pid-file=" + plan.RunscState + "/pid", "cordon",
	}
	p.FileSize = 0 // gVisor's memory is one large file
	return nil
}

// container returns the OCI runtime configuration.
func (r *run) container() map[string]any {
	type table = map[string]any
	limits := []table{}
	for name, limit := range map[string]int64{"RLIMIT_NPROC": int64(r.limits.Tasks), "RLIMIT_FSIZE": r.limits.Disk} {
		if limit > 0 {
			limits = append(limits, table{"type": name, "soft": limit, "hard": limit})
		}
	}
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil {
		limits = append(limits, table{"type": "RLIMIT_NOFILE", "soft": min(files.Cur, 1<<16), "hard": min(files.Max, 1<<20)})
	}
	mounts := []table{{"destination": "/dev/shm", "type": "tmpfs", "options": []string{"mode=1777"}}}
	// Left alone, runsc would cover /tmp with a file system of its own, which the disk limit does not see.
	if !slices.Contains(r.View.ReadOnly, "/tmp") {
		mounts = append(mounts, table{"destination": "/tmp", "source": "/tmp", "type": "bind", "options": []string{"rbind", "rw"}})
	}
	return table{
		"ociVersion": "1.0.2", "hostname": plan.Hostname, "root": table{"path": "/"}, "mounts": mounts,
		"process": table{
			"args": []string{plan.GuestInit}, "env": plan.InitEnvironment(plan.AsGuest), "cwd": r.Dir, "user": table{"uid": 0, "gid": 0},
			"terminal": r.onTerminal(), "noNewPrivileges": true, "capabilities": table{}, "rlimits": limits,
		},
	}
}
