// Package plan is the plain data that tells a sandbox's PID 1 what to build, and the messages that the two sides exchange.
//
// PID 1 imports it, so its own imports are as few as those of package pid1.
package plan

// InitVariable is set in the environment to tell the executable that it was started for a sandbox, and in which role.
const InitVariable = "_CORDON_INIT"

// The roles.
const (
	AsPID1   = "1"
	AsKeeper = "keeper" // the first process of a run without namespaces
	AsGuest  = "guest"  // the first process on gVisor's kernel
	AsTracer = "tracer" // the guest's helper
)

// InitEnvironment returns the whole environment for a role. One processor keeps the runtime's threads few
// and their number fixed. A keeper vets signals, and so cannot be sent the runtime's.
func InitEnvironment(role string) []string {
	env := []string{InitVariable + "=" + role, "GOMAXPROCS=1"}
	if role != AsPID1 {
		env = append(env, "GODEBUG=asyncpreemptoff=1")
	}
	return env
}

// Where the gvisor back end puts its own files.
const (
	GuestInit  = "/.cordon/init"
	GuestPlan  = "/.cordon/plan"
	RunscState = "/dev/.runsc/state"
)

// InitName is what ps calls PID 1.
const InitName = "cordon-init"

// Hostname is the name of every sandbox.
const Hostname = "cordon"

// ControlFD is PID 1's end of the socket to the host side.
const ControlFD = 3

// FD refers to a descriptor sent with the plan, counting from 1. Zero is none.
type FD uint32

// Terminal stands, in Plan.Stdio, for the sandbox's own terminal.
const Terminal = ^FD(0)

// Source is a file or folder of the host. PID 1 opens Path itself unless the host side sent a mount of it.
type Source struct {
	Path string
	Tree FD
	// Shared, if set, counts from 1 in Plan.Shared, and Path is relative to that.
	Shared uint32
}

// Kind says what an Entry puts in the sandbox.
type Kind uint32

// The kinds of entry.
const (
	Dir      Kind = iota // an empty folder
	File                 // a file that holds Data
	Link                 // a symbolic link to Data
	Whiteout             // in a veil: nothing, whatever the layers below hold
	Bind                 // Source itself, with the mounts below it
	Device               // Source, a device node
	Overlay              // Source through an overlay, which carries no socket or FIFO across
	Scratch              // a private folder in memory; Data, if set, is its name in the file system that is passed out
	Proc                 // the sandbox's own /proc
	Pts                  // the sandbox's own terminals
	Cover                // a read-only file that holds Data, or an empty folder, over whatever is there
	Pin                  // what is there already, as a mount, so that it cannot be renamed or replaced
)

// Node is a file, folder or link that PID 1 makes in memory.
type Node struct {
	Kind Kind
	Path string
	Mode uint32
	Data string
}

// Entry is one part of the sandbox's file system. Entries are placed in order, parents first.
type Entry struct {
	Node
	Source   Source
	IsFile   bool // Source is not a folder
	Writable bool

	// An overlay's layers, from the top: Upper, Veil, Staged, Source.
	// Upper and Work are relative to Writes; without Writes, a writable overlay keeps its changes in memory.
	Writes      Source
	Upper, Work string
	Veil        []Node // paths are relative, parents first
	Staged      Source
}

// Socket is a loopback address that PID 1 binds for the host side.
type Socket struct {
	Stream bool
	Addr   string // 4 or 16 bytes
	Port   uint32
}

// Plan is everything that PID 1 needs to build a sandbox and start the program in it.
type Plan struct {
	Rootfs      Source // lies under the entries, if set
	Entries     []Entry
	Shared      []Source // folders of which entries show parts, each through one read-only overlay
	ScratchSize uint64
	Listen      []Socket

	UID      uint32 // as seen inside
	Cgroups  []FD   // files that move the thread that writes to them into a cgroup
	Tasks    uint64 // for the program and what it starts; 0 is unlimited
	TasksMax FD     // a cgroup's pids.max, to hold Tasks in place of a resource limit
	FileSize uint64
	Lifetime uint64   // nanoseconds after which PID 1 ends the run by itself; 0 is never
	CPUs     []uint32 // the only processors to run on, if any
	Landlock bool
	Filter   string // a seccomp program, as the kernel reads it

	WatchExecs bool     // the filter hands every exec to PID 1
	Commands   []string // if any, the only files, and folders of them, that may be executed; they need not exist

	Runsc bool      // the program is runsc, which confines the real one
	Pass  [2]uint32 // for a keeper: see filter.Host

	Args, Env  []string
	Candidates []string // where the program may be, in order
	Dir        string
	Stdio      [3]FD  // zero means /dev/null
	Termios    string // the kernel's struct termios; empty for no terminal
	Winsize    string
}

// The beginnings of the names of set-up steps whose failure the host side can explain.
const (
	FirstStep    = "use the new namespaces"
	MountStep    = "mount a new "
	OverlayStep  = "mount an overlay on "
	LandlockStep = "set up Landlock"
	ProcStep     = "see other processes in /proc"
	ListenerStep = "vet the program's system calls"
)

// LandlockSocketsABI is the first version of Landlock that can refuse a connection to a Unix socket by its path.
const LandlockSocketsABI = 9
