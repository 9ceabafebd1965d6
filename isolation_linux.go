package cordon

import (
	"cmp"
	"os"
	"path"

	"github.com/cordon/cordon/internal/policy"
)

func (r *runner) onHostPaths() bool { return r.policy.Isolation == policy.IsolationLandlock }

// fitBackEnd adjusts the planned sandbox to the back end, and lists how that differs from the usual one.
func (r *runner) fitBackEnd() error {
	enforced := &r.result.Enforcement
	enforced.Isolation = cmp.Or(r.policy.Isolation, policy.IsolationNamespaces)
	r.spec.Networked = r.hasNetwork() || len(r.policy.Publish) > 0
	switch r.policy.Isolation {
	case policy.IsolationGVisor:
		network := "without a network rule, a refused connection leaves no denial"
		if r.spec.Networked {
			network = "with a network rule, socket calls reach the host's kernel, in the run's own network namespace"
		}
		enforced.Differences = []string{
			"the program is uid 0 of gVisor's kernel, with no capabilities, and can read Cordon's own executable",
			"the record has the first program only, and a death by signal N reads as exit status 128+N",
			"a process that is refused by --procs leaves no denial, and --memory includes gVisor's own",
			"runsc itself is held by the namespaces and a system call filter, without Landlock",
			network,
		}
		if len(r.policy.Record.Tripwires) > 0 {
			enforced.Differences = append(enforced.Differences, "a decoy is seen on the network only, and not in a program's arguments")
		}
	case policy.IsolationLandlock:
		enforced.Differences = []string{
			"there is no network, not even a private loopback",
			"the workspace is a copy at another path, and $HOME and $TMPDIR are the only other places to write; /tmp and /dev/shm are closed",
			"host metadata shows: which paths exist, their sizes and times, the names of files in use, the host's name, its users, and its processes with their arguments",
			"file locks and abstract socket names are shared with the host",
			"package caches are read-only, and the build cache starts empty",
		}
		if scratch := r.command.Scratch; scratch != nil && scratch.Cache != "" {
			enforced.Differences = append(enforced.Differences, "the shared build cache of Scratch.Cache is neither shown nor kept")
		}
		if os.Geteuid() == 0 {
			enforced.Weaker = append(enforced.Weaker, "without a user namespace the program is uid 0, though with no capabilities")
		}
		r.spec.Listen, r.spec.Serve = nil, nil
		r.spec.NoNetwork = func() {
			r.deny(Denial{Kind: "network", Target: "a socket", Rule: "--isolation landlock has no network", Hint: "use another back end"})
		}
		r.spec.View.Private = path.Join(r.writes.Dir(), "own")
		return os.Mkdir(r.spec.View.Private, 0o700)
	}
	return nil
}
