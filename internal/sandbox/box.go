//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/recent"
	"github.com/cordon/cordon/internal/sandbox/cgroup"
	"github.com/cordon/cordon/internal/sandbox/kernel"
	"github.com/cordon/cordon/internal/sandbox/mounts"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// Box is one sandbox. It runs one program, and is never used again.
type Box struct {
	backEnd   BackEnd
	oneOfMany bool
	limits    Limits
	who       Identity
	init      *initProcess
	mounts    mounts.Table
	cgroups   cgroup.Host
	group     *cgroup.Group
	sweeps    bool // it is this run's turn to remove the groups of dead ones

	translations map[[2]int]int // user namespaces, by the owner that they translate
	trees        map[string]int // translated mounts that Obstacle opened
	outgoing     []int          // descriptors to send with the plan
	weaker       []string
}

// What PID 1 needs to build the sandbox, in its own user namespace only. An overlay keeps those on files
// to copy them up; PID 1 drops them all before the program starts.
var setUpCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SETUID, unix.CAP_SETGID,
	unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_CHOWN, unix.CAP_SETFCAP,
}

type host struct {
	mounts  mounts.Table
	cgroups cgroup.Host
}

var lastHost recent.Value[host]

// Launch starts a sandbox's PID 1, which comes up while the caller works out the Spec. The caller must Close it.
// With oneOfMany, it may go by what an earlier sandbox saw of the host a moment ago.
func Launch(id string, backEnd BackEnd, limits Limits, oneOfMany bool) (*Box, error) {
	b := &Box{backEnd: backEnd, oneOfMany: oneOfMany, limits: limits, who: Who(), translations: map[[2]int]int{}, trees: map[string]int{}}
	attr := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		AmbientCaps: setUpCapabilities,
	}
	if backEnd == Landlock {
		attr, b.who = new(syscall.SysProcAttr), Identity{UID: os.Geteuid(), GID: os.Getegid()}
	}

	// Under cgroup v2 the quick way into a group is to be born there, so the group has to come first.
	if !cgroup.OnlyV2() {
		b.init = startInit(attr, os.Geteuid(), os.Getegid())
	}
	seen, err := lastHost.Get(oneOfMany, "", func() (host, error) {
		table, err := mounts.Read()
		b.sweeps = true
		return host{table, cgroup.Find(table)}, err
	})
	if b.mounts, b.cgroups = seen.mounts, seen.cgroups; err == nil {
		b.group, err = b.cgroups.Make(id, cgroup.Limits{Memory: limits.Memory, Tasks: limits.Tasks, CPUs: limits.CPUs})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("set up the limits: %w", err), b.Close())
	}
	if b.init == nil {
		attr.CgroupFD, attr.UseCgroupFD = b.group.Folder()
		b.init = startInit(attr, os.Geteuid(), os.Getegid())
	}
	return b, nil
}

// Who returns the identity of the sandbox.
func (b *Box) Who() Identity { return b.who }

// sweep is for while the program runs.
func (b *Box) sweep() {
	if b.sweeps {
		b.cgroups.Sweep()
	}
}

// Refused returns the reason why the host would not start the sandbox's PID 1, if there is one.
func (b *Box) Refused() error { return b.init.wait() }

// PID returns the host's number for the sandbox's PID 1, or 0 if it did not start. It is ours until Close.
func (b *Box) PID() int {
	if b.init.wait() != nil {
		return 0
	}
	return b.init.pid
}

// Close ends whatever is left of the sandbox, and returns when no process, mount or cgroup of it remains.
func (b *Box) Close() error {
	b.release()
	if b.init != nil {
		b.init.end()
		b.init = nil
	}
	if b.group == nil {
		return nil
	}
	return b.group.Remove()
}

// release closes the descriptors that were for PID 1.
func (b *Box) release() {
	plan.CloseAll(b.outgoing)
	b.outgoing = nil
	for _, fd := range b.translations {
		unix.Close(fd)
	}
	for _, fd := range b.trees {
		unix.Close(fd)
	}
	clear(b.translations)
	clear(b.trees)
}

// Sweep removes the cgroups of runs whose Cordon was killed.
func Sweep() {
	if table, err := mounts.Read(); err == nil {
		cgroup.Find(table).Sweep()
	}
}

// Obstacle says why an overlay cannot serve a host folder, or returns "" if none shows at a glance.
func (b *Box) Obstacle(dir string) (string, error) {
	if point := b.mounts.Inside(dir); point != "" {
		return escape.Name(point) + " is a mount", nil
	}
	if !b.who.Borrowed {
		var stat unix.Stat_t
		if err := unix.Stat(dir, &stat); err != nil {
			return "", &os.PathError{Op: "examine", Path: dir, Err: err}
		}
		if int(stat.Uid) != b.who.UID || int(stat.Gid) != b.who.GID {
			return "it belongs to another user or group", nil
		}
		return "", nil
	}
	tree, err := b.openTree(dir, true)
	if errors.Is(err, errNoIdmap) {
		return errNoIdmap.Error(), nil
	}
	if err == nil {
		b.trees[dir] = tree
	}
	return "", err
}

// pass takes over a descriptor, to be sent with the plan.
func (b *Box) pass(fd int) plan.FD {
	b.outgoing = append(b.outgoing, fd)
	return plan.FD(len(b.outgoing))
}

// planLimits puts into the plan the limits that PID 1 sets, and says what will hold each.
func (b *Box) planLimits(p *plan.Plan) (Enforced, error) {
	holder := func(wanted bool, controller, otherwise string) string {
		switch {
		case !wanted:
			return "none"
		case b.group.Has(controller):
			return "cgroup"
		}
		return otherwise
	}
	enforced := Enforced{
		Memory: holder(b.limits.Memory > 0, cgroup.Memory, "watchdog"),
		Tasks:  holder(b.limits.Tasks > 0, cgroup.Pids, "rlimit"),
		CPUs:   holder(b.limits.CPUs > 0, cgroup.CPU, "affinity"),
		Disk:   holder(b.limits.Disk > 0, "", "watchdog"),
	}
	p.Tasks, p.FileSize = uint64(b.limits.Tasks), uint64(b.limits.Disk)
	switch {
	case b.limits.Tasks == 0:
	case b.backEnd == GVisor:
		p.Tasks, enforced.Tasks = uint64(hostTasks(b.limits.Tasks)), "gvisor"
	case b.backEnd == Landlock && enforced.Tasks == "rlimit":
		// Here the resource limit counts all of the user's tasks and spares root, so it is only a backstop.
		var host unix.Sysinfo_t
		_ = unix.Sysinfo(&host) // cannot fail with a good address
		p.Tasks, enforced.Tasks = p.Tasks+uint64(host.Procs), "watchdog"
	}
	p.Lifetime = uint64(b.limits.Timeout) // for when Cordon itself is stopped

	// The memory limit is what stops a program that fills /tmp. The size is a backstop for the watchdog.
	const slack, boundless = 1 << 20, 1 << 40
	p.ScratchSize = boundless
	for _, limit := range []int64{b.limits.Memory, b.limits.Disk} {
		if limit > 0 {
			p.ScratchSize = min(p.ScratchSize, uint64(limit)+slack)
		}
	}

	doors, err := b.group.OpenDoors()
	for _, door := range doors {
		p.Cgroups = append(p.Cgroups, b.pass(door))
	}
	if err == nil && b.group.Has(cgroup.Pids) {
		var fd int
		if fd, err = b.group.OpenTasksMax(); err == nil {
			p.TasksMax = b.pass(fd)
		}
	}
	if err == nil && enforced.CPUs == "affinity" {
		p.CPUs, err = chooseCPUs(b.limits.CPUs)
	}
	return enforced, err
}

// chooseCPUs picks at random, so that runs side by side do not all crowd onto the first processors.
func chooseCPUs(count float64) ([]uint32, error) {
	if count != math.Trunc(count) {
		return nil, advice.Input(fmt.Errorf("--cpus %g needs a cgroup, and this user can have none here", count),
			"give a whole number, or see `cordon doctor`")
	}
	var ours unix.CPUSet
	if err := unix.SchedGetaffinity(0, &ours); err != nil {
		return nil, fmt.Errorf("list the processors: %w", err)
	}
	var cpus []uint32
	for cpu := 0; len(cpus) < ours.Count(); cpu++ {
		if ours.IsSet(cpu) {
			cpus = append(cpus, uint32(cpu))
		}
	}
	rand.Shuffle(len(cpus), func(i, j int) { cpus[i], cpus[j] = cpus[j], cpus[i] })
	return cpus[:int(min(count, float64(len(cpus))))], nil
}

// LandlockABI returns the kernel's version of Landlock, or 0 if it has none.
func LandlockABI() int {
	abi, err := kernel.LandlockABI()
	if err != nil {
		return 0
	}
	return abi
}

// MountInside returns a mount point below a host folder, or "".
func (b *Box) MountInside(dir string) string { return b.mounts.Inside(dir) }
