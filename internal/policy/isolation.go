package policy

import (
	"fmt"

	"github.com/cordon/cordon/internal/advice"
)

// Isolations returns the names of the back ends.
func Isolations() []string { return []string{IsolationNamespaces, IsolationGVisor, IsolationLandlock} }

// CheckIsolation accepts the name of a back end.
func CheckIsolation(name string) error { return oneOf(name, Isolations()...) }

// validateIsolation refuses, by name, what the chosen back end cannot enforce.
func (p Policy) validateIsolation() error {
	const noNetwork, noMounts = "it has no private network", "it has no file system of its own"
	const unseen = "the host's kernel does not see the program's calls"
	offline := len(p.AllowHosts)+len(p.HostRules)+len(p.Secrets)+len(p.HostPorts)+len(p.Publish) == 0
	for _, gap := range []struct {
		backEnd, key, why string
		set               bool
	}{
		{IsolationGVisor, "--allow-command", unseen, len(p.AllowCommands) > 0},
		{IsolationGVisor, "--explain", unseen, p.Explain},
		{IsolationGVisor, "--tripwire", "without a network rule, no use of a decoy would be seen", len(p.Record.Tripwires) > 0 && offline},
		{IsolationLandlock, "--no-landlock", "Landlock is its wall", p.NoLandlock},
		{IsolationLandlock, "--secret", noNetwork, len(p.Secrets) > 0},
		{IsolationLandlock, "--allow-host", noNetwork, len(p.AllowHosts) > 0},
		{IsolationLandlock, "host-rule", noNetwork, len(p.HostRules) > 0},
		{IsolationLandlock, "--resolve", noNetwork, len(p.Resolve) > 0},
		{IsolationLandlock, "--host-port", noNetwork, len(p.HostPorts) > 0},
		{IsolationLandlock, "--publish", noNetwork, len(p.Publish) > 0},
		{IsolationLandlock, "--writes direct", "it could not hide or protect a file in the real workspace", p.Writes == WriteDirect},
		{IsolationLandlock, "--writable", noMounts, len(p.Writable) > 0},
		{IsolationLandlock, "--home", noMounts, p.Home != ""},
		{IsolationLandlock, "--rootfs", noMounts, p.Rootfs != ""},
		{IsolationLandlock, "files", noMounts, len(p.Files) > 0},
		{IsolationLandlock, "--explain", noMounts, p.Explain},
	} {
		if gap.set && gap.backEnd == p.Isolation {
			return advice.Input(fmt.Errorf("--isolation %s cannot enforce %s: %s", p.Isolation, gap.key, gap.why), "drop one of the two")
		}
	}
	return nil
}
