package cordon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/sandbox"
	"github.com/cordon/cordon/internal/stage"
	"github.com/cordon/cordon/internal/state"
)

const (
	statusOK      = "ok"
	statusLimited = "limited"
	statusFailed  = "failed"
)

func doctor(ctx context.Context) ([]Diagnosis, error) {
	cgroups, err := sandbox.FindCgroups()
	if err != nil {
		return nil, err
	}
	all := []Diagnosis{examineKernel(), examineSandbox(ctx, policy.IsolationNamespaces), examineLandlock(), examineIdentity(), examineState()}
	all = append(all, examineLimits(cgroups)...)
	for _, backEnd := range []string{policy.IsolationGVisor, policy.IsolationLandlock} {
		found := examineSandbox(ctx, backEnd)
		if found.Status == statusFailed { // runs start without it
			found.Status = statusLimited
		}
		found.Name, found.Detail = "isolation", backEnd+": "+found.Detail
		if found.Fix == all[1].Fix {
			found.Fix = ""
		}
		all = append(all, found)
	}
	return all, nil
}

func failure(name string, err error) Diagnosis {
	found := Diagnosis{Name: name, Status: statusFailed, Detail: err.Error()}
	var advised *advice.Error
	if errors.As(err, &advised) {
		found.Detail, found.Fix = advised.Cause.Error(), advised.Hint
	}
	return found
}

func examineKernel() Diagnosis {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return failure("kernel", err)
	}
	release := unix.ByteSliceToString(system.Release[:])
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && major*1000+minor < 6001 {
		return Diagnosis{"kernel", statusLimited, "Linux " + release + " is older than Cordon is made for", "upgrade to Linux 6.1 or later"}
	}
	return Diagnosis{"kernel", statusOK, "Linux " + release, ""}
}

// examineSandbox makes a real run, so that it fails just as `cordon run` would.
func examineSandbox(ctx context.Context, backEnd string) Diagnosis {
	const name = "sandbox"
	dir, err := os.MkdirTemp("", "cordon-doctor-")
	if err != nil {
		return failure(name, err)
	}
	defer os.RemoveAll(dir)
	result, err := Run(ctx, Policy{Workspace: dir, Writes: WriteDiscard, Timeout: 20 * time.Second, Isolation: backEnd, NoLandlock: backEnd != policy.IsolationLandlock && sandbox.LandlockABI() < 2},
		Command{Args: []string{"/bin/sh", "-c", "echo written > file"}})
	if err != nil {
		return failure(name, err)
	}
	if result.ExitCode != 0 {
		return failure(name, fmt.Errorf("a shell inside ended with status %d: %s%q", result.ExitCode, result.Error, result.Stderr))
	}
	if _, err := os.Stat(dir + "/file"); err == nil {
		return failure(name, errors.New("a write inside reached the host"))
	}
	return Diagnosis{name, statusOK, "a trial run wrote to its " + result.Enforcement.Workspace, ""}
}

func examineLandlock() Diagnosis {
	abi := sandbox.LandlockABI()
	if abi < 2 {
		return Diagnosis{"landlock", statusFailed, "this kernel has no usable Landlock", sandbox.LandlockFix}
	}
	return Diagnosis{"landlock", statusOK, fmt.Sprintf("ABI %d", abi), ""}
}

func examineIdentity() Diagnosis {
	who := sandbox.Who()
	detail := fmt.Sprintf("runs are uid %d, with no capabilities", who.UID)
	if who.Borrowed {
		detail = fmt.Sprintf("runs see themselves as root, and are the unused uid %d on the host", who.UID)
	}
	return Diagnosis{"identity", statusOK, detail, ""}
}

func examineState() Diagnosis {
	dir, err := state.Dir()
	if err != nil {
		return failure("state", err)
	}
	if problem := stage.Open(dir).UpperProblem(); problem != "" {
		return Diagnosis{"state", statusLimited, "each run copies its workspace, because " + problem,
			"set CORDON_STATE_DIR to a folder on a local disk or a volume"}
	}
	return Diagnosis{"state", statusOK, dir, ""}
}

func examineLimits(cgroups sandbox.Cgroups) []Diagnosis {
	fix := "start Cordon in a cgroup of its own: `systemd-run --user --scope -q -p Delegate=yes cordon run ...`"
	switch {
	case cgroups.Version == 1:
		fix = "under cgroup v1 only root can have one; boot with systemd.unified_cgroup_hierarchy=1, then " + fix
	case os.Geteuid() == 0:
		fix = "start Cordon in a cgroup of its own: `systemd-run --scope -q -p Delegate=yes cordon run ...`"
	}
	var all []Diagnosis
	for _, limit := range []struct {
		name    string
		held    bool
		without string
	}{
		{"memory", cgroups.Memory, "a watchdog holds the limit, and a program can pass it briefly"},
		{"procs", cgroups.Tasks, "a resource limit holds it, and a brief hit may not be reported"},
		{"cpus", cgroups.CPUs, "runs are pinned to processors, so --cpus takes whole numbers only"},
	} {
		if limit.held {
			all = append(all, Diagnosis{limit.name, statusOK, fmt.Sprintf("cgroup v%d", cgroups.Version), ""})
		} else {
			all = append(all, Diagnosis{limit.name, statusLimited, limit.without, fix})
		}
	}
	return all
}
