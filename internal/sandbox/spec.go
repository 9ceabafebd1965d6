//go:build linux

// Package sandbox is the host side of the back ends. It starts a sandbox's PID 1, tells it
// what to build, and supervises the run. Package pid1 is the other side.
package sandbox

import (
	"io"
	"io/fs"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// BackEnd says what a sandbox is made of.
type BackEnd string

// The back ends, by the names that a policy gives them. Any other means namespaces.
const (
	GVisor   BackEnd = "gvisor"
	Landlock BackEnd = "landlock"
)

// Limits hold for the whole process tree. Zero is none.
type Limits struct {
	Timeout      time.Duration
	Memory, Disk int64
	Output       int64 // for each stream
	Captured     int64 // without Output: for each stream that the caller keeps in memory, not in a file
	Tasks        int
	CPUs         float64
}

// Spec is a program and the world that it will see.
type Spec struct {
	Args, Env []string
	Dir       string
	View      View

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	FilterOutput   func(io.Writer) io.WriteCloser
	Signals        <-chan os.Signal
	// Tap, if set, returns a writer for a copy of a stream (see stream.Options).
	Tap func(stream string) io.Writer

	NoLandlock bool

	// Listen lists loopback sockets to make inside. Serve gets them before the program starts, with a
	// way to make a new TCP socket in there.
	Listen []Socket
	Serve  func(sockets []*os.File, newSocket func(family int) (*os.File, error)) error
	// Networked says that Serve leads somewhere, and does not only explain.
	Networked bool
	// NoNetwork is called when the program first asks for a socket that the landlock back end cannot give.
	NoNetwork func()

	// Missed, if set, is told each path that the program looks for and the sandbox does not have.
	Missed func(path string)
	// Executed, if set, is told each program that is about to be executed, the first one included.
	// The path is empty if the process has made its memory unreadable.
	Executed func(path string, args []string)
	// AllowCommands, if not empty, names all that may be executed. Unlisted is then told what else is tried.
	AllowCommands []string
	Unlisted      func(path string)
	// Collect, if set, is given the host's path to View.Scratch, once nothing runs in the sandbox any more.
	Collect func(dir string)
	// Near, if set, is told the name of a limit a little before it is reached.
	Near func(limit string)
}

// Socket is an address to listen on, over "tcp" or "udp".
type Socket struct {
	Network string
	Addr    netip.AddrPort
}

// View is the file system, beyond the system folders. Host paths are absolute and have no link in them.
type View struct {
	Rootfs   string // in place of the host's system folders
	Home     string
	KeptHome string   // the host folder that is the home; if empty, the home is new and in memory
	Empty    []string // more private folders in memory
	ReadOnly []string // files and folders, each at its own path
	Links    map[string]string
	Files    map[string]string // read-only files, by path, over whatever would be there
	Folders  []Folder
	Hidden   []string // left out wherever they would be seen
	StandIns []StandIn

	Scratch string    // a private folder in memory, as those of Empty, that Spec.Collect can read
	Placed  []StandIn // files in it

	Private string // for the landlock back end: an empty host folder, for all that would be in memory
}

// Folder is a folder that the program may write to.
type Folder struct {
	Path   string
	Source string
	// Own says that Source is Cordon's, and belongs to the Identity's user already.
	Own bool
	// Mirror says that the folder stands for the host's folder at Path, as itself or as a copy.
	Mirror bool

	// InPlace writes to Source itself. Pinned paths in it stay read-only.
	InPlace bool
	Pinned  []string

	// Otherwise writes go to an overlay's Upper, which lies beside Work. With neither, they stay in memory.
	Upper, Work string
	// Staged holds earlier runs' files. Removed and DirModes, relative to Path, are the rest of their changes.
	Staged   string
	Removed  []string
	DirModes map[string]uint32
}

// StandIn is a file to show in place of one in a Folder.
type StandIn struct {
	Path    string
	Mode    fs.FileMode
	Content []byte
}

// Why a run was stopped.
const (
	StopTimeout = "timeout"
	StopMemory  = "memory"
	StopDisk    = "disk"
	StopOutput  = "output"
	StopTasks   = "procs" // only where a watchdog holds that limit
	StopKilled  = "killed"
)

// Outcome is how a run ended.
type Outcome struct {
	Status      syscall.WaitStatus
	NotStarted  error  // why the program could not be executed
	Stopped     string // a Stop constant, or ""
	OutOfTasks  bool
	Interrupted bool // the caller asked it to end, with a signal
	Duration    time.Duration
	CPU         time.Duration
	PeakMemory  int64
	Enforced    Enforced
	// StreamsFailed says why the caller's side of a stream could not be read or written.
	StreamsFailed error
}

// Enforced says what held each limit, or "none".
type Enforced struct {
	Memory, Tasks, CPUs, Disk string
	LandlockABI               int
	// Weaker lists, in sentences, where this run fell short of the usual protection or service.
	Weaker []string
}
