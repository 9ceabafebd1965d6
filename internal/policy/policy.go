// Package policy says what a run may do. It holds the plain data and its checks; package load reads
// it from files and flags.
package policy

import "time"

// Policy says what a run may see, change, use and reach. The zero value is the safe default: the
// workspace copy-on-write, no network, no variables of the caller's, and the default limits.
type Policy struct {
	// Workspace is the folder the program works on. Empty means the enclosing git work tree, else the
	// current folder.
	Workspace string
	// Writes says what becomes of the program's writes. Empty means WriteStage.
	Writes WriteMode
	// Stage names the stage to write to, and to go on from if it exists.
	Stage string
	// Fresh starts a new stage rather than going on from the pending one.
	Fresh bool
	// Copy works on a full copy of each writable folder, for those that an overlay cannot serve.
	Copy bool
	// Export lists paths in the workspace to copy out when the program ends, in any write mode.
	Export []string
	// FailOn makes a run fail that had a change held (FailOnHeld) or an access denied (FailOnDenied).
	FailOn []string

	// Read lists host files and folders to show read-only, each at its own path.
	Read []string
	// Writable lists host folders that the program may change. They follow Writes, as the workspace does.
	Writable []string
	// Hide lists globs of workspace files that the program must not see. As in .gitignore, a glob
	// without a slash matches at any depth, and one with a slash from the top of the workspace.
	Hide []string
	// Protect lists globs of workspace files whose changes are held until someone accepts them.
	Protect []string
	// Env lists variables for the program: NAME passes the caller's value, NAME=VALUE sets one.
	// Of two entries for one name, the later wins.
	Env []string
	// Home names a home folder that Cordon keeps between runs. Empty means a new, empty one.
	Home string
	// Rootfs is a folder, such as an exported container image, to show in place of the host's system folders.
	Rootfs string
	// Files maps paths under /etc to the content of read-only files that appear there, inside only.
	Files map[string]string

	// Isolation names the back end. Empty means IsolationNamespaces.
	Isolation string
	// NoLandlock runs without Landlock, on a kernel that lacks it. This is weaker, and the result says so.
	NoLandlock bool

	// Timeout limits the run's wall-clock time. For this and each limit below, 0 means the default
	// and Unlimited means none.
	Timeout time.Duration
	// Memory limits the memory of all the run's processes together, in bytes.
	Memory int64
	// Disk limits what the run may write, in bytes.
	Disk int64
	// MaxOutput limits each captured stream, in bytes.
	MaxOutput int64
	// Procs limits the number of processes and threads.
	Procs int
	// CPUs limits processor time, in cores. By default there is no limit.
	CPUs float64

	// AllowHosts lists the hosts that the program may reach, as HOST, HOST:PORT or *.DOMAIN.
	// Without a port, ports 80 and 443 are allowed.
	AllowHosts []string
	// DenyHosts lists hosts that the program may not reach, whatever else allows them.
	DenyHosts []string
	// HostRules allow hosts for some requests only.
	HostRules []HostRule
	// Resolve pins names to addresses, as HOST=IP. Only a pinned name may lead to a private address.
	Resolve []string
	// HostPorts lists ports on the host's loopback that the program may reach on its own loopback.
	HostPorts []int
	// Publish lists ports of the program's that can be reached from the host's loopback.
	Publish []int
	// Secrets lists credentials that the program may use without ever holding them.
	Secrets []Secret
	// Mask names variables of the caller's whose values are masked in output.
	Mask []string
	// Explain also reports paths that exist on the host but were not shown. It slows the run.
	Explain bool

	// Check judges the command, and the code that it names, before it runs.
	Check bool
	// AllowCommands, if not empty, lists the only programs that the kernel lets the run execute, each by
	// name or by path. The command itself must be among them.
	AllowCommands []string
	// Checks holds the rules by which code is judged.
	Checks Checks

	// Label names a group of runs, to be read as one timeline or stopped together.
	Label string
	// Record says what the run's record holds.
	Record Record
	// Alerts says whom to tell of which signals.
	Alerts []Alert
	// Production marks hosts and secrets as those of production, for the scorecard.
	Production []string
	// Parties says whom an incident's private notices are for.
	Parties []Party
}

// HostRule allows a host for the HTTP requests that match. A host that has rules takes only requests
// that match one of them, even if AllowHosts or a Secret names it too.
type HostRule struct {
	// Host is written as in AllowHosts.
	Host string
	// Methods lists HTTP methods, in upper case. Empty means any.
	Methods []string
	// Paths lists globs of URL paths, such as /v1/messages or /repos/me/**, where * stays within one
	// segment and ** crosses them. Empty means any.
	Paths []string
}

// Secret is a credential that stays outside. Inside, the variable Name holds a stand-in, which Cordon
// swaps for the real value in the authorization headers of matching requests.
type Secret struct {
	// Name is the variable that holds the stand-in.
	Name string
	// Hosts lists where the value may be sent, written as in AllowHosts. Naming a host here allows it.
	Hosts []string
	// Methods and Paths narrow the requests that get the value, as in HostRule.
	Methods, Paths []string

	// Env names the caller's variable that holds the value. At most one of Env, File and Command may be
	// set; with none, the value is that of the caller's variable Name.
	Env string
	// File is a host file that holds the value.
	File string
	// Command is a program and its arguments, run on the host without a shell, that prints the value.
	Command []string

	// TTL ends the stand-in's life before the run's end. Zero means that it lasts as long as the run.
	TTL time.Duration
	// Optional lets the run go on when the variable is unset or the file is missing. Name is then unset
	// inside, and Hosts are still allowed, so that a login kept in the home folder can take its place.
	Optional bool
}

// WriteMode says what becomes of a program's writes.
type WriteMode string

const (
	// WriteStage keeps the writes for review.
	WriteStage WriteMode = "stage"
	// WriteApply lands the ordinary writes when the program ends, and keeps the held ones staged.
	WriteApply WriteMode = "apply"
	// WriteDiscard drops the writes.
	WriteDiscard WriteMode = "discard"
	// WriteDirect lets the program write to the real workspace. This is weaker, and the result says so.
	WriteDirect WriteMode = "direct"
)

// The conditions of Policy.FailOn.
const (
	FailOnHeld   = "held"
	FailOnDenied = "denied"
)

// The back ends.
const (
	// IsolationNamespaces confines a run with namespaces, Landlock and seccomp.
	IsolationNamespaces = "namespaces"
	// IsolationGVisor runs the program on gVisor's kernel, inside those namespaces.
	IsolationGVisor = "gvisor"
	// IsolationLandlock uses Landlock and seccomp alone, for hosts that refuse user namespaces.
	IsolationLandlock = "landlock"
)

// Unlimited is the value that turns a limit off.
const Unlimited = -1

// The limits of a policy that sets none.
const (
	DefaultTimeout   = 30 * time.Minute
	DefaultMemory    = 4 << 30
	DefaultDisk      = 4 << 30
	DefaultProcs     = 2048
	DefaultMaxOutput = 10 << 20
)
