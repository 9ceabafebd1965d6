//go:build linux

package plan

import (
	"errors"
	"io"
	"syscall"
	"unsafe"
)

// Subject says what a Message is about.
type Subject uint64

// From the host side to PID 1.
const (
	Build      Subject = iota + 1 // Text is the encoded plan
	Become                        // before Build, from the host's root: take uid and gid 0 of the new namespace
	Signal                        // send signal Value to the program
	Suspend                       // stop every process
	Resume                        // let them go on
	Kill                          // end every process, then report Exited
	MakeSocket                    // answer with MadeSocket; Value is the address family
	Listener                      // to a keeper: FDs holds the listener that came with Executing
)

// From PID 1 to the host side.
const (
	Failed     Subject = iota + 100 // set-up step Text failed with errno Value; nothing ran
	Ready                           // FDs are as the Ready constants say
	NotStarted                      // the program could not be executed: errno Value
	Stopped                         // the program was stopped by a signal
	Exited                          // Value is the wait status; the other numbers cover the whole tree
	MadeSocket                      // FDs holds it, or Value is an errno
	Missed                          // the program asked for path Text, which the sandbox does not have
	Unobserved                      // another supervisor holds the seccomp listener, so there is none here
	Executing                       // Text is a path and its arguments, with NULs between; FDs may hold the listener, to answer this one call
	Unlisted                        // the program tried to execute Text, which is not among the plan's commands
	NoNetwork                       // the program asked a keeper for a socket
	ForkFailed                      // a keeper wants its listener back, though no exec may have come
)

// MaxExecText bounds the Text of an Executing message. If there was more, its Value is ArgsCut.
const (
	MaxExecText = 32 << 10
	ArgsCut     = 1
)

// The descriptors of a Ready message. The plan's sockets follow them, and then the terminal, if any.
const (
	ReadyProc     = iota // the sandbox's /proc
	ReadyScratch         // the file system in memory
	ReadySegments        // the list of System V shared memory
	ReadySockets
)

// Numbers are the fixed-size part of a Message.
type Numbers struct {
	Subject  Subject
	Value    uint64
	CPUNanos uint64
	PeakRSS  uint64 // of the largest single process, in bytes
	Tasks    uint64 // processes still there when the program ended
}

// Message is one unit of the conversation. The receiver owns FDs.
type Message struct {
	Numbers
	Text string
	FDs  []int
}

// Say returns a message with a subject and a value.
func Say(subject Subject, value uint64) Message {
	return Message{Numbers: Numbers{Subject: subject, Value: value}}
}

type header struct {
	Numbers
	textLen, fdCount uint64
}

// The kernel passes at most 253 descriptors at a time.
const fdBatch = 250

// Bytes returns the memory of a value that holds no pointers.
func Bytes[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

// Send writes a message to a blocking stream socket. Calls must not overlap.
func Send(socket int, m Message) error {
	h := header{m.Numbers, uint64(len(m.Text)), uint64(len(m.FDs))}
	if err := sendAll(socket, append(Bytes(&h), m.Text...), nil); err != nil {
		return err
	}
	for fds := m.FDs; len(fds) > 0; {
		n := min(len(fds), fdBatch)
		if err := sendAll(socket, []byte{0}, syscall.UnixRights(fds[:n]...)); err != nil {
			return err
		}
		fds = fds[n:]
	}
	return nil
}

func sendAll(socket int, data, rights []byte) error {
	for len(data) > 0 {
		n, err := syscall.SendmsgN(socket, data, rights, nil, syscall.MSG_NOSIGNAL)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		data, rights = data[n:], nil
	}
	return nil
}

// Receive reads one message of at most maxText bytes. It returns io.EOF once the other side is gone.
func Receive(socket int, maxText uint64) (Message, error) {
	var h header
	if err := receiveAll(socket, Bytes(&h)); err != nil {
		return Message{}, err
	}
	if h.textLen > maxText {
		return Message{}, syscall.EMSGSIZE
	}
	text := make([]byte, h.textLen)
	if err := receiveAll(socket, text); err != nil {
		return Message{}, err
	}
	m := Message{Numbers: h.Numbers, Text: string(text)}
	for uint64(len(m.FDs)) < h.fdCount {
		fds, err := receiveFDs(socket)
		m.FDs = append(m.FDs, fds...)
		if err != nil {
			CloseAll(m.FDs)
			return Message{}, err
		}
	}
	return m, nil
}

func receiveAll(socket int, data []byte) error {
	for len(data) > 0 {
		n, err := syscall.Read(socket, data)
		switch {
		case errors.Is(err, syscall.EINTR):
		case errors.Is(err, syscall.ECONNRESET), err == nil && n == 0:
			return io.EOF
		case err != nil:
			return err
		default:
			data = data[n:]
		}
	}
	return nil
}

func receiveFDs(socket int) ([]int, error) {
	rights := make([]byte, syscall.CmsgSpace(4*fdBatch))
	_, size, flags, _, err := syscall.Recvmsg(socket, make([]byte, 1), rights, syscall.MSG_CMSG_CLOEXEC)
	if errors.Is(err, syscall.EINTR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	controls, err := syscall.ParseSocketControlMessage(rights[:size])
	if err != nil || len(controls) != 1 {
		return nil, io.ErrUnexpectedEOF
	}
	fds, err := syscall.ParseUnixRights(&controls[0])
	if flags&syscall.MSG_CTRUNC != 0 {
		err = syscall.EMFILE
	}
	return fds, err
}

// CloseAll closes descriptors that nothing was written to.
func CloseAll(fds []int) {
	for _, fd := range fds {
		syscall.Close(fd)
	}
}
