//go:build linux

package watch

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/proctree"
)

// process is what its status file says.
type process struct {
	dir      string // under the sandbox's /proc
	threads  int
	resident int64 // pages that are shared count in full
}

// listProcesses leaves out PID 1, and any process that ends while it is being read.
func (w *Watchdog) listProcesses() []process {
	var all []process
	proc := w.Proc
	for _, pid := range w.pids() {
		if pid[0] < '1' || pid[0] > '9' || pid == "1" {
			continue
		}
		status := readAt(proc, pid+"/status")
		p := process{dir: pid, threads: int(field(status, "Threads:"))}
		// Once its first thread has exited, a process shows its memory only under the others.
		if p.threads > 1 && !strings.Contains(status, "\nRssAnon:") {
			for _, thread := range namesIn(proc, pid+"/task") {
				p.dir = pid + "/task/" + thread
				if status = readAt(proc, p.dir+"/status"); strings.Contains(status, "\nRssAnon:") {
					break
				}
			}
		}
		p.resident = (field(status, "RssAnon:") + field(status, "RssShmem:") + field(status, "VmSwap:") + field(status, "VmPTE:")) << 10
		all = append(all, p)
	}
	return all
}

func (w *Watchdog) pids() (names []string) {
	if w.Keeper == 0 {
		return namesIn(w.Proc, ".")
	}
	for _, pid := range proctree.Below(w.Keeper) {
		names = append(names, strconv.Itoa(pid))
	}
	return names
}

// memoryOf adds up what a cgroup would charge, other than cached files.
func (w *Watchdog) memoryOf(processes []process) int64 {
	memfds := map[uint64]int64{}
	complete := eachUnlinked(w.Proc, processes, func(stat *unix.Stat_t, inMemory, _ bool) {
		if inMemory {
			memfds[stat.Ino] = stat.Blocks << 9
		}
	})
	files := w.scratchUsed() + w.segmentsUsed()
	for _, size := range memfds {
		files += size
	}
	shared := hostSharedMemory()
	if w.leastShared = min(w.leastShared, shared); !complete {
		files = max(files, shared-w.leastShared)
	}
	rough := files
	for _, p := range processes {
		rough += p.resident
	}
	if w.Memory == 0 || float64(rough) <= nearShare*float64(w.Memory) {
		return rough
	}
	// Forked workers share most of their pages, so look closely before blaming them.
	exact := files
	for _, p := range processes {
		exact += w.ownShare(p, memfds)
	}
	return exact
}

func hostSharedMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // cannot fail with a good address
	return int64(info.Sharedram) * int64(info.Unit)
}

// ownShare returns a process's share of the memory that is in no file counted already.
func (w *Watchdog) ownShare(p process, memfds map[uint64]int64) int64 {
	maps := readAt(w.Proc, p.dir+"/smaps")
	if maps == "" {
		if readAt(w.Proc, p.dir+"/maps") == "" && field(readAt(w.Proc, p.dir+"/status"), "RssAnon:") == 0 {
			return 0 // it has ended
		}
		return p.resident
	}
	var total, share int64
	var shared bool
	for line := range strings.SplitSeq(maps, "\n") {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		kib, _ := strconv.ParseInt(words[1], 10, 64)
		switch {
		case words[0] == "Pss:":
			share = kib
		case words[0] == "Anonymous:" && shared:
			total += share
		case words[0] == "Anonymous:":
			total += min(share, kib)
		case words[0] == "SwapPss:":
			total += kib
		case len(words) >= 5 && !strings.HasSuffix(words[0], ":"):
			inode, _ := strconv.ParseUint(words[4], 10, 64)
			_, counted := memfds[inode]
			name := strings.Join(words[5:], " ")
			shared = strings.HasPrefix(name, "/dev/zero") || strings.HasPrefix(name, "[anon_shmem") ||
				strings.HasPrefix(name, "/memfd:") && !counted
		}
	}
	return (total + field(readAt(w.Proc, p.dir+"/status"), "VmPTE:")) << 10
}

// segmentsUsed returns the bytes in System V shared memory, which lasts without any process.
func (w *Watchdog) segmentsUsed() int64 {
	if _, err := unix.Seek(w.Segments, 0, io.SeekStart); err != nil {
		return 0
	}
	var total int64
	for line := range strings.SplitSeq(readAll(w.Segments), "\n") {
		words := strings.Fields(line)
		for _, word := range words[max(len(words)-2, 0):] { // rss and swap
			bytes, _ := strconv.ParseInt(word, 10, 64)
			total += bytes
		}
	}
	return total
}

// eachUnlinked visits the open files that have no name, and so are in no folder that could be walked.
// It returns false if a process has made itself undumpable, which hides its files from an ordinary user.
// The caller then holds against the run all that the host has lost.
func eachUnlinked(proc int, processes []process, visit func(stat *unix.Stat_t, inMemory, writable bool)) (complete bool) {
	complete = true
	for _, p := range processes {
		// A process that is ending is closed to us too, but has no memory any more.
		if errors.Is(unix.Faccessat(proc, p.dir+"/fd", unix.R_OK, 0), unix.EACCES) && field(readAt(proc, p.dir+"/status"), "RssAnon:") > 0 {
			complete = false
		}
		for _, fd := range namesIn(proc, p.dir+"/fd") {
			var stat unix.Stat_t
			name := p.dir + "/fd/" + fd
			if unix.Fstatat(proc, name, &stat, 0) != nil || stat.Nlink > 0 || stat.Mode&unix.S_IFMT != unix.S_IFREG {
				continue
			}
			var target [len("/memfd:")]byte
			_, err := unix.Readlinkat(proc, name, target[:])
			var link unix.Stat_t // its mode says how the file was opened
			writable := unix.Fstatat(proc, name, &link, unix.AT_SYMLINK_NOFOLLOW) == nil && link.Mode&unix.S_IWUSR != 0
			visit(&stat, err == nil && string(target[:]) == "/memfd:", writable)
		}
	}
	return complete
}

// field returns the number after a label that starts a line. A process chooses its own name, but the
// kernel escapes a line break in it.
func field(status, label string) int64 {
	_, rest, _ := strings.Cut(status, "\n"+label)
	rest, _, _ = strings.Cut(rest, "\n")
	n, _ := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(rest), " kB"), 10, 64)
	return n
}

func readAt(dir int, name string) string {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	return readAll(fd)
}

func readAll(fd int) string {
	var text strings.Builder
	var buf [4096]byte
	for {
		n, _ := unix.Read(fd, buf[:])
		if n <= 0 {
			return text.String()
		}
		text.Write(buf[:n])
	}
}

func namesIn(dir int, name string) []string {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	names, _ := folder.Readdirnames(-1)
	return names
}
