//go:build linux

// Package stream connects a program's standard streams to the caller's.
//
// The program never gets the caller's own descriptors. With one it could type into the terminal, change
// a file's mode, reopen it for writing or, were it a folder or a socket, leave the sandbox through it.
// It gets pipes, and where the caller has a terminal, a terminal of its own.
package stream

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// What an entry of Set.Ends holds in place of a pipe.
const (
	Null     = -1
	Terminal = -2
)

// Options describes the caller's side.
type Options struct {
	Stdin          io.Reader // nil is empty
	Stdout, Stderr io.Writer // nil discards
	// Limit is the most bytes for each output; 0 is none. Without it, FileLimit holds for an output
	// that goes to a regular file, and MemoryLimit for one that goes to no descriptor at all.
	Limit, FileLimit, MemoryLimit int64
	OverLimit                     func()
	// Filter, if set, is put in front of each output.
	Filter func(io.Writer) io.WriteCloser
	// Tap, if set, returns a writer that gets an unfiltered copy of "stdin", "stdout", "stderr" or "terminal".
	// Keys are not copied: the terminal echoes those that are no password.
	Tap func(stream string) io.Writer
	// Adopt is given each new pipe, so that a program with another uid can reopen it as /dev/stdout.
	Adopt func(fd int) error
}

// Set is the three streams of a run.
type Set struct {
	Options
	// Ends are the program's descriptors, or Null or Terminal. The caller of Open closes them.
	Ends [3]int
	// Console is nil unless some stream is a terminal.
	Console *Console

	input   *input
	outputs sync.WaitGroup
	failure atomic.Pointer[error]
}

// IsTerminal reports whether a stream is one.
func IsTerminal(stream any) bool {
	fd, ok := descriptor(stream)
	return ok && term.IsTerminal(fd)
}

// descriptor does not use Fd, which would switch a file that others share to blocking mode.
func descriptor(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return -1, false
	}
	raw, err := file.SyscallConn()
	if err != nil || raw.Control(func(u uintptr) { fd = int(u) }) != nil {
		return -1, false
	}
	return fd, true
}

func statOf(stream any) (stat unix.Stat_t, ok bool) {
	fd, ok := descriptor(stream)
	ok = ok && unix.Fstat(fd, &stat) == nil
	return stat, ok
}

// Open makes the pipes and starts to copy output. Input waits for Start.
func Open(o Options) (*Set, error) {
	s := &Set{Options: o, Ends: [3]int{Null, Null, Null}}
	var err error
	if s.Console, err = findConsole(o, &s.Ends); err == nil {
		err = s.openPipes()
	}
	if err != nil {
		for _, fd := range s.Ends {
			if fd >= 0 {
				unix.Close(fd)
			}
		}
		_ = s.Finish() // nothing was copied
		return nil, fmt.Errorf("connect the standard streams: %w", err)
	}
	return s, nil
}

func (s *Set) openPipes() (err error) {
	if s.Ends[0] != Terminal && !isEmpty(s.Stdin) {
		if s.input, s.Ends[0], err = s.openInput(); err != nil {
			return err
		}
	}
	if s.Ends[1] != Terminal && s.Stdout != nil {
		if s.Ends[1], err = s.openOutput("stdout", s.Stdout); err != nil {
			return err
		}
	}
	switch {
	case s.Ends[2] == Terminal || s.Stderr == nil:
	case same(s.Stdout, s.Stderr): // one pipe keeps their order
		s.Ends[2], err = unix.FcntlInt(uintptr(s.Ends[1]), unix.F_DUPFD_CLOEXEC, 0)
	default:
		s.Ends[2], err = s.openOutput("stderr", s.Stderr)
	}
	return err
}

func same(a, b io.Writer) bool {
	first, ok := statOf(a)
	if second, both := statOf(b); ok && both {
		return first.Dev == second.Dev && first.Ino == second.Ino
	}
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}

func (s *Set) pipe() (ends [2]int, err error) {
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return ends, err
	}
	if err := s.Adopt(ends[0]); err != nil {
		return ends, errors.Join(err, unix.Close(ends[0]), unix.Close(ends[1]))
	}
	return ends, nil
}

func (s *Set) openOutput(name string, to io.Writer) (int, error) {
	ends, err := s.pipe()
	if err != nil {
		return Null, err
	}
	if err := unix.SetNonblock(ends[0], true); err != nil {
		return Null, errors.Join(err, unix.Close(ends[0]), unix.Close(ends[1]))
	}
	from := os.NewFile(uintptr(ends[0]), "output") // waits in Go's poller, and so needs no thread
	limit := s.Limit
	switch stat, isFile := statOf(to); {
	case limit > 0:
	case !isFile:
		limit = s.MemoryLimit
	case stat.Mode&unix.S_IFMT == unix.S_IFREG:
		limit = s.FileLimit
	}
	s.outputs.Go(func() {
		// When the caller stops reading, so do we, and the program gets SIGPIPE as it would have.
		defer from.Close()
		s.copyOut(to, io.TeeReader(from, s.tap(name)), limit)
	})
	return ends[1], nil
}

const largestRead = 64 << 10

func (s *Set) copyOut(to io.Writer, from io.Reader, limit int64) {
	if file, ok := descriptor(to); ok {
		to = blocking(file)
	}
	var filter io.WriteCloser
	if s.Filter != nil {
		filter = s.Filter(to)
		to = filter
	}
	buf := make([]byte, 1<<10) // most programs print little
	var err error
	for total := int64(0); err == nil; {
		n, ended := from.Read(buf)
		if total += int64(n); limit > 0 && total > limit {
			s.OverLimit()
			n, ended = n-int(total-limit), io.EOF
		}
		if n > 0 {
			_, err = to.Write(buf[:n])
		}
		if ended != nil {
			break
		}
		if n == len(buf) && n < largestRead {
			buf = make([]byte, largestRead)
		}
	}
	if filter != nil {
		err = errors.Join(err, filter.Close())
	}
	if err != nil && !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.EIO) && !errors.Is(err, io.ErrClosedPipe) {
		s.fail(fmt.Errorf("write the program's output: %w", err))
	}
}

func (s *Set) tap(name string) io.Writer {
	if s.Tap == nil {
		return io.Discard
	}
	return s.Tap(name)
}

func (s *Set) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

// Start begins to pass input, and takes over the master end of the sandbox's terminal if there is one.
func (s *Set) Start(master int) {
	if s.input != nil {
		s.input.start()
	}
	if s.Console != nil {
		from := s.Console.attach(master)
		s.outputs.Go(func() { s.copyOut(s.Console.screen, io.TeeReader(from, s.tap("terminal")), s.Limit) })
	}
}

// Finish waits for the last output, once the sandbox's processes are gone.
func (s *Set) Finish() error {
	if s.input != nil {
		s.input.stop()
	}
	s.outputs.Wait()
	if s.Console != nil {
		s.Console.close()
	}
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// blocking reads and writes a descriptor, and waits for it even if someone made it non-blocking.
// Unlike an os.File, it does not end the process when a pipe on standard output breaks.
type blocking int

func (b blocking) Read(p []byte) (int, error) {
	for {
		n, err := unix.Read(int(b), p)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			await(int(b), unix.POLLIN, -1)
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (b blocking) Write(p []byte) (written int, err error) {
	for written < len(p) {
		n, err := unix.Write(int(b), p[written:])
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			await(int(b), unix.POLLOUT, -1)
		case err != nil:
			return written, err
		default:
			written += n
		}
	}
	return written, nil
}

// await waits until fd is ready or broken. It returns false if cancel became readable first.
func await(fd int, events int16, cancel int) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}, {Fd: int32(cancel), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
			return err == nil && fds[1].Revents == 0
		}
	}
}

// latch is a descriptor that becomes readable, for good, when released.
type latch int

func newLatch() (latch, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	return latch(fd), err
}

func (l latch) release() {
	_, _ = unix.Write(int(l), []byte{1, 0, 0, 0, 0, 0, 0, 0}) // fails only when the counter is full
}
