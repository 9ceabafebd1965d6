//go:build linux

package stream

import (
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// input feeds the program's standard input.
//
// It takes from the caller's file or pipe only what the program has read, so that in
// `while read line; do cordon run ...; done` the loop keeps the rest of its lines.
type input struct {
	set        *Set
	read, feed int // the pipe. We hold its reading end to learn what is left in it.
	ended      latch
	done       chan struct{}
	tap        io.Writer
}

// Past this much, a program that reads from a pipe is fed in bulk, and may be given more than it reads.
const exactBytes = 1 << 20

func isEmpty(stdin io.Reader) bool {
	stat, ok := statOf(stdin)
	return stdin == nil || ok && stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3)
}

func (s *Set) openInput() (*input, int, error) {
	ends, err := s.pipe()
	if err != nil {
		return nil, Null, err
	}
	in := &input{set: s, read: ends[0], feed: ends[1], ended: -1, tap: s.tap("stdin")}
	if in.ended, err = newLatch(); err != nil {
		return in, Null, err
	}
	if err := unix.SetNonblock(in.feed, true); err != nil {
		return in, Null, err
	}
	end, err := unix.FcntlInt(uintptr(in.read), unix.F_DUPFD_CLOEXEC, 0)
	return in, end, err
}

func (in *input) start() {
	in.done = make(chan struct{})
	go func() {
		defer close(in.done)
		defer in.closeAll()
		source, isFile := descriptor(in.set.Stdin)
		stat, _ := statOf(in.set.Stdin)
		switch {
		case !isFile:
			in.pour(in.set.Stdin, -1)
		case stat.Mode&unix.S_IFMT == unix.S_IFIFO:
			if in.lend(source) {
				in.pour(blocking(source), source)
			}
		case stat.Mode&unix.S_IFMT == unix.S_IFREG:
			taken, fed := in.pour(blocking(source), source)
			in.closeFeed()
			await(int(in.ended), unix.POLLIN, -1)
			_, _ = unix.Seek(source, fed-in.unread(fed)-taken, io.SeekCurrent) // some files in /proc cannot go back
		default:
			in.pour(blocking(source), source)
		}
		in.closeFeed()
		await(int(in.ended), unix.POLLIN, -1)
	}()
}

// pour copies until the input or the run ends. It waits on ready, if that is a descriptor, before each read.
func (in *input) pour(from io.Reader, ready int) (taken, fed int64) {
	buf := make([]byte, 64<<10)
	for ready < 0 || await(ready, unix.POLLIN, int(in.ended)) {
		n, err := from.Read(buf)
		taken += int64(n)
		for rest := buf[:n]; len(rest) > 0; {
			if !await(in.feed, unix.POLLOUT, int(in.ended)) {
				return taken, fed
			}
			if n, err := unix.Write(in.feed, rest); err == nil {
				_, _ = in.tap.Write(rest[:n])
				rest, fed = rest[n:], fed+int64(n)
			}
		}
		if err != nil {
			// nohup leaves a standard input that cannot be read, and a shell will redirect from a folder.
			if !errors.Is(err, io.EOF) && !errors.Is(err, unix.EBADF) && !errors.Is(err, unix.EISDIR) {
				in.set.fail(fmt.Errorf("read the program's input: %w", err))
			}
			break
		}
	}
	return taken, fed
}

// lend shows the program one buffer of a pipe at a time, and takes it out of that pipe once it is read.
// It returns true if there is more, to be copied in bulk.
func (in *input) lend(source int) bool {
	const page = 4096
	usual, err := unix.FcntlInt(uintptr(in.feed), unix.F_GETPIPE_SZ, 0)
	if err != nil {
		return true
	}
	// With room for one buffer only, the pipe is writable again just when it is empty.
	if _, err := unix.FcntlInt(uintptr(in.feed), unix.F_SETPIPE_SZ, page); err != nil {
		return true
	}
	var discard [page]byte
	for total := int64(0); total < exactBytes; {
		if !await(source, unix.POLLIN, int(in.ended)) {
			return false
		}
		shown, err := unix.Tee(source, in.feed, page, unix.SPLICE_F_NONBLOCK)
		if err != nil && !errors.Is(err, unix.EAGAIN) {
			break
		}
		if shown == 0 {
			return false
		}
		running := await(in.feed, unix.POLLOUT, int(in.ended))
		if used := shown - in.unread(shown); used > 0 {
			_, _ = unix.Read(source, discard[:used]) // these bytes are there: we just saw them
			_, _ = in.tap.Write(discard[:used])
			total += used
		}
		if !running {
			return false
		}
	}
	_, _ = unix.FcntlInt(uintptr(in.feed), unix.F_SETPIPE_SZ, usual) // only speed depends on it
	return true
}

// unread returns how much is in the pipe. The program can add to it, so the answer is capped.
func (in *input) unread(most int64) int64 {
	n, _ := unix.IoctlGetUint32(in.read, unix.TIOCINQ)
	return min(int64(n), most)
}

func (in *input) closeFeed() {
	if in.feed >= 0 {
		unix.Close(in.feed)
		in.feed = -1
	}
}

func (in *input) closeAll() {
	in.closeFeed()
	unix.Close(in.read)
	unix.Close(int(in.ended))
}

func (in *input) stop() {
	if in.done == nil {
		in.closeAll()
		return
	}
	in.ended.release()
	// A caller's own Reader may be waiting for data, and cannot be interrupted. Its goroutine ends when it returns.
	patience := time.NewTimer(50 * time.Millisecond)
	defer patience.Stop()
	select {
	case <-in.done:
	case <-patience.C:
	}
}
