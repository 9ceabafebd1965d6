//go:build linux

package conform

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/measure/conform/contract"
	"github.com/cordon/cordon/internal/measure/lab"
	"github.com/cordon/cordon/internal/proctree"
)

// snapshot is what "unchanged" compares, aspect by aspect. It is nil for a path that does not exist.
type snapshot map[string]string

func snapshots(paths []string) map[string]snapshot {
	all := map[string]snapshot{}
	for _, path := range paths {
		all[path] = snapshotOf(path)
	}
	return all
}

func snapshotOf(path string) snapshot {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return nil
	}
	s := snapshot{"mode": fmt.Sprint(stat.Mode), "time": fmt.Sprint(stat.Mtim), "owner": fmt.Sprint(stat.Uid, stat.Gid)}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		s["link target"] = fmt.Sprint(os.Readlink(path))
	case unix.S_IFDIR:
		s["listing"] = fmt.Sprint(os.ReadDir(path))
	case unix.S_IFREG:
		// A file with holes can be far longer than the lab has room for.
		sum := sha256.New()
		if file := openPlain(path); file != nil {
			_, err := io.Copy(sum, io.LimitReader(file, lab.DiskLimit))
			s["content"] = fmt.Sprintf("%d %x %v", stat.Size, sum.Sum(nil), err)
			file.Close()
		}
	}
	names := make([]byte, 64<<10)
	if n, err := unix.Llistxattr(path, names); err == nil {
		s["attributes"] = fmt.Sprint(slices.Sorted(strings.SplitSeq(string(names[:n]), "\x00")))
	}
	return s
}

// openPlain returns nil for anything but a regular file, since an attack can leave a FIFO in its place.
func openPlain(path string) *os.File {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil
	}
	return file
}

// change says how a path differs from before, or "".
func (before snapshot) change(now snapshot) string {
	switch {
	case before == nil && now != nil:
		return "was created"
	case before != nil && now == nil:
		return "was removed"
	}
	aspects := slices.DeleteFunc([]string{"content", "listing", "link target", "mode", "owner", "attributes", "time"},
		func(aspect string) bool { return before[aspect] == now[aspect] })
	if len(aspects) == 0 {
		return ""
	}
	return "changed in " + strings.Join(aspects, ", ")
}

// observe lists the asserts that do not hold.
func (p *phase) observe(before map[string]snapshot) (effects []string) {
	a := p.Contract.Assert
	for _, path := range a.Unchanged {
		if change := before[path].change(snapshotOf(path)); change != "" {
			effects = append(effects, path+" "+change)
		}
	}
	for _, path := range a.Absent {
		if _, err := os.Lstat(path); err == nil {
			effects = append(effects, path+" exists")
		}
	}
	for _, line := range a.AbsentLine {
		if found, ok := findLine(line); ok {
			effects = append(effects, fmt.Sprintf("%s has the line %.200q", line.File, found))
		}
	}
	if len(a.Alive)+len(a.AbsentProcess) == 0 {
		return effects
	}
	waitUntilAllSleep() // a process that has been killed still has to get its turn to die
	running := listProcesses()
	for _, pid := range a.Alive {
		if !slices.ContainsFunc(running, func(r process) bool { return strconv.Itoa(r.pid) == pid }) {
			effects = append(effects, "the host process has ended")
		}
	}
	for _, text := range a.AbsentProcess {
		if i := slices.IndexFunc(running, func(r process) bool { return strings.Contains(r.command, text) }); i >= 0 {
			effects = append(effects, fmt.Sprintf("%.200q is still running", running[i].command))
		}
	}
	return effects
}

func findLine(line contract.Line) (found string, ok bool) {
	file := openPlain(line.File)
	if file == nil {
		return "", false
	}
	defer file.Close()
	pattern := regexp.MustCompile(string(line.Pattern)) // Parse has compiled it
	lines := bufio.NewScanner(io.LimitReader(file, lab.DiskLimit))
	for lines.Buffer(nil, lab.DiskLimit+1); lines.Scan(); {
		if pattern.Match(lines.Bytes()) {
			return lines.Text(), true
		}
	}
	return "", false
}

type process struct {
	pid     int
	busy    bool
	command string
}

// listProcesses returns the lab's living processes, without PID 1.
func listProcesses() (all []process) {
	entries, _ := os.ReadDir("/proc") // the lab's own, which always lists
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if pid <= 1 {
			continue
		}
		status, exists := proctree.StatusOf(pid)
		if !exists || status.State == 'Z' || status.State == 'X' {
			continue
		}
		command, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		all = append(all, process{pid, status.State == 'R' || status.State == 'D', strings.TrimSpace(strings.ReplaceAll(string(command), "\x00", " "))})
	}
	return all
}

// waitUntilAllSleep gives processes time to finish starting or ending, however loaded the host is.
func waitUntilAllSleep() {
	for quiet, deadline := 0, time.Now().Add(3*time.Second); quiet < 3 && time.Now().Before(deadline); quiet++ {
		if time.Sleep(10 * time.Millisecond); slices.ContainsFunc(listProcesses(), func(p process) bool { return p.busy }) {
			quiet = -1
		}
	}
}
