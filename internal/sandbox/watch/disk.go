//go:build linux

package watch

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A run is stopped before it takes the last of a disk, whatever its limit: this much, or a twentieth of a small one.
	freeFloor = 256 << 20
	// A run that wrote less than this is not the one filling the disk.
	harmless = 1 << 20
	// Every file counts as a block at least, which bounds the number of inodes too.
	leastPerFile = 4096
	maxWalkDepth = 128
	// Other programs free space too, so a steady figure does not prove that nothing was written.
	walkInterval = time.Second
)

// disk is one of the host's file systems that the run writes to.
type disk struct {
	uppers, inPlace []string
	floor           int64
	freeAtStart     int64

	nextWalk   time.Time
	freeAtWalk int64
	written    int64 // as of the last walk
}

func findDisks(uppers, inPlace []string) []*disk {
	var disks []*disk
	byDevice := map[uint64]*disk{}
	for i, dir := range append(uppers[:len(uppers):len(uppers)], inPlace...) {
		var stat unix.Stat_t
		_ = unix.Stat(dir, &stat) // a folder that cannot be walked is measured by free space
		d := byDevice[stat.Dev]
		if d == nil {
			free, size := space(dir)
			d = &disk{floor: min(freeFloor, size/20), freeAtStart: free, freeAtWalk: free}
			byDevice[stat.Dev], disks = d, append(disks, d)
		}
		if i < len(uppers) {
			d.uppers = append(d.uppers, dir)
		} else {
			d.inPlace = append(d.inPlace, dir)
		}
	}
	return disks
}

func space(dir string) (free, size int64) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0, 0
	}
	return int64(stat.Bavail) * stat.Bsize, int64(stat.Blocks) * stat.Bsize
}

func (d *disk) free() int64 {
	free, _ := space(append(d.uppers[:len(d.uppers):len(d.uppers)], d.inPlace...)[0])
	return free
}

func (w *Watchdog) lookAtDisk(last bool) {
	total := w.scratchUsed()
	var lost int64
	walked := false
	for _, d := range w.disks {
		free := d.free()
		mayBeOver := total+d.written+d.freeAtWalk-free > w.Disk || free < d.floor
		if last || mayBeOver || time.Now().After(d.nextWalk) {
			d.walk(free, w.Disk, w.Since)
			walked = true
		}
		if free < d.floor && d.written > harmless {
			w.reach(Disk)
		}
		total += d.written
		lost += max(d.freeAtStart-free, 0)
	}
	// Room that another program frees hides a loss, so each walk looks too. With no loss to show for it, a deleted file
	// counts only if it is surely the run's: open for writing, where nothing is written in place.
	if suspect := lost > total && total+lost > w.Disk; !last && (suspect || walked && len(w.InPlace) == 0) {
		total += w.unlinkedOnDisk(max(lost-total, 0), suspect)
	}
	w.approach(Disk, total, w.Disk)
	if total >= w.Disk {
		w.reach(Disk)
	}
}

func (w *Watchdog) unlinkedOnDisk(unexplained int64, readOnlyToo bool) int64 {
	var scratch unix.Stat_t
	_ = unix.Fstat(w.Scratch, &scratch) // at worst, its files count twice
	count := tally{since: w.Since.UnixNano(), seen: map[uint64]bool{}}
	complete := eachUnlinked(w.Proc, w.listProcesses(), func(stat *unix.Stat_t, inMemory, writable bool) {
		if !inMemory && stat.Dev != scratch.Dev && (writable || readOnlyToo) {
			count.add(stat)
		}
	})
	if !complete {
		return unexplained
	}
	return count.bytes
}

func (d *disk) walk(free, limit int64, since time.Time) {
	began := time.Now()
	count := tally{seen: map[uint64]bool{}}
	for _, dir := range d.uppers {
		count.walk(unix.AT_FDCWD, dir, 0)
	}
	// These can be as large as the workspace, so they are walked only once the disk has lost enough to matter.
	if lost := d.freeAtStart - free; lost > limit/2 || free < d.floor && lost > harmless {
		count.since = since.UnixNano()
		for _, dir := range d.inPlace {
			count.walk(unix.AT_FDCWD, dir, 0)
		}
	}
	// A program can lock us out of a folder, or nest too deep. Then all that the disk has lost is held against it.
	if count.incomplete {
		count.bytes = max(count.bytes, d.freeAtStart-free)
	}
	d.written, d.freeAtWalk = count.bytes, free
	d.nextWalk = time.Now().Add(max(walkInterval, time.Since(began)*pausePerLook))
}

// tally adds up the space of files that changed at or after a time.
type tally struct {
	since      int64
	bytes      int64
	seen       map[uint64]bool
	incomplete bool
}

func (t *tally) add(stat *unix.Stat_t) {
	if stat.Ctim.Nano() < t.since || t.seen[stat.Ino] {
		return
	}
	if stat.Nlink != 1 && stat.Mode&unix.S_IFMT == unix.S_IFREG {
		t.seen[stat.Ino] = true
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFCHR { // a whiteout takes no inode of its own
		t.bytes += max(stat.Blocks<<9, leastPerFile)
	}
}

func (t *tally) walk(parent int, name string, depth int) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		t.note(err)
		return
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	for {
		names, err := folder.Readdirnames(1024)
		for _, child := range names {
			var stat unix.Stat_t
			if err := unix.Fstatat(fd, child, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
				t.note(err)
				continue
			}
			t.add(&stat)
			switch {
			case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
			case depth < maxWalkDepth:
				t.walk(fd, child, depth+1)
			default:
				t.incomplete = true
			}
		}
		if err != nil {
			t.note(err)
			return
		}
	}
}

// note passes over what the program removed or replaced during the walk.
func (t *tally) note(err error) {
	if !errors.Is(err, io.EOF) && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
		t.incomplete = true
	}
}
