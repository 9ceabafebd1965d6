//go:build linux

// Package watch measures a running sandbox from outside, for the limits that the kernel cannot hold by itself.
//
// It samples, so a program can pass a limit by what it takes between two looks.
package watch

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/cgroup"
)

// Resource names a limit, as its flag does.
type Resource string

// The resources that are watched.
const (
	Memory Resource = "memory"
	Disk   Resource = "disk"
	Tasks  Resource = "procs"
)

// Options says what to watch. A limit of zero is none.
type Options struct {
	Memory, Disk int64
	Tasks        int
	Group        *cgroup.Group
	Proc         int      // the sandbox's /proc
	Scratch      int      // its file system in memory
	Segments     int      // its list of System V shared memory
	Uppers       []string // folders that hold only what this run wrote
	InPlace      []string // folders that it writes to and that hold more besides
	Since        time.Time
	// Keeper, if set, says that Proc is the host's, and that the run's processes are those below this one.
	Keeper int
	// StopAtTasks says that nothing else holds the task limit.
	StopAtTasks bool

	// Over is called when memory or disk has passed its limit, and Near, once for each resource, a little before.
	Over, Near func(Resource)
}

// Watchdog watches one sandbox.
type Watchdog struct {
	Options
	disks       []*disk
	leastShared int64 // of the whole host; what another program frees must not become room to hide in
	done        chan struct{}
	running     sync.WaitGroup

	mu      sync.Mutex
	reached map[Resource]bool
	warned  map[Resource]bool
	peak    int64
}

const (
	shortestPause = 20 * time.Millisecond
	longestPause  = 250 * time.Millisecond
	// Pausing this many times as long as a look took keeps the watchdog's share of a processor small.
	pausePerLook = 25
	nearShare    = 0.8
)

// Start begins to watch.
func Start(o Options) *Watchdog {
	w := &Watchdog{Options: o, done: make(chan struct{}), reached: map[Resource]bool{}, warned: map[Resource]bool{}}
	w.leastShared = hostSharedMemory()
	// Apart, so that a tree that is slow to walk cannot delay a look at memory.
	w.running.Go(func() { w.repeat(w.lookAtProcesses) })
	if o.Disk > 0 {
		w.disks = findDisks(o.Uppers, o.InPlace)
		w.running.Go(func() { w.repeat(func() { w.lookAtDisk(false) }) })
	}
	return w
}

func (w *Watchdog) repeat(look func()) {
	timer := time.NewTimer(shortestPause)
	defer timer.Stop()
	for {
		select {
		case <-w.done:
			return
		case <-timer.C:
		}
		timer.Reset(lookAndPace(look))
	}
}

// lookAndPace returns the pause that a look has earned. It goes by processor time: on a busy host a look may
// wait long for its turn, and a pause to match would blind the watchdog just when programs are at work.
func lookAndPace(look func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := threadTime()
	look()
	return min(max((threadTime()-before)*pausePerLook, shortestPause), longestPause)
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // cannot fail with a good address
	return time.Duration(used.Nano())
}

// Finish takes a last look, given what PID 1 saw: the largest process and the number left running.
// It returns the limits that were reached and the most memory that was in use.
func (w *Watchdog) Finish(largestProcess int64, leftOver int) (reached map[Resource]bool, peakMemory int64) {
	close(w.done)
	w.running.Wait()
	w.Over, w.Near = nil, nil
	if w.Disk > 0 {
		w.lookAtDisk(true)
	}
	w.lookAtGroup()
	if w.Group.Has(cgroup.Memory) {
		w.peak = w.Group.PeakMemory()
	} else {
		w.noteMemory(w.scratchUsed())
		w.peak = max(w.peak, largestProcess) // it includes mapped files, which are not held against the limit
	}
	if !w.Group.Has(cgroup.Pids) {
		w.noteTasks(leftOver + 1)
	}
	return w.reached, w.peak
}

func (w *Watchdog) lookAtGroup() {
	if w.Group.OutOfMemory() {
		w.reach(Memory)
	}
	if w.Group.RefusedTask() {
		w.reach(Tasks)
	}
}

func (w *Watchdog) lookAtProcesses() {
	w.lookAtGroup()
	if w.Near != nil {
		w.approach(Memory, w.Group.MemoryInUse(), w.Memory)
		w.approach(Tasks, int64(w.Group.Tasks()), int64(w.Tasks))
	}
	if w.Group.Has(cgroup.Memory) && w.Group.Has(cgroup.Pids) {
		return
	}
	processes := w.listProcesses()
	if !w.Group.Has(cgroup.Pids) {
		threads := 0
		for _, p := range processes {
			threads += p.threads
		}
		w.noteTasks(threads)
	}
	if !w.Group.Has(cgroup.Memory) {
		w.noteMemory(w.memoryOf(processes))
	}
}

func (w *Watchdog) noteMemory(used int64) {
	w.peak = max(w.peak, used)
	w.approach(Memory, used, w.Memory)
	if w.Memory > 0 && used > w.Memory {
		w.reach(Memory)
	}
}

func (w *Watchdog) noteTasks(count int) {
	w.approach(Tasks, int64(count), int64(w.Tasks))
	if w.StopAtTasks && count > w.Tasks || !w.StopAtTasks && w.Tasks > 1 && count >= w.Tasks {
		w.reach(Tasks)
	}
}

func (w *Watchdog) approach(resource Resource, used, limit int64) {
	if w.Near != nil && limit > 0 && float64(used) > nearShare*float64(limit) && w.first(w.warned, resource) {
		w.Near(resource)
	}
}

// reach records a limit. Running out of tasks stops nothing: the fork fails, and the program may cope.
func (w *Watchdog) reach(resource Resource) {
	if w.first(w.reached, resource) && (resource != Tasks || w.StopAtTasks) && w.Over != nil {
		w.Over(resource)
	}
}

func (w *Watchdog) first(seen map[Resource]bool, resource Resource) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := seen[resource]
	seen[resource] = true
	return !before
}

// scratchUsed counts an inode as a kibibyte, which is about what it takes of the kernel's memory.
func (w *Watchdog) scratchUsed() int64 {
	var stat unix.Statfs_t
	if unix.Fstatfs(w.Scratch, &stat) != nil {
		return 0
	}
	return int64(stat.Blocks-stat.Bfree)*stat.Bsize + int64(stat.Files-stat.Ffree)<<10
}
