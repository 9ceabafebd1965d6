//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/sandbox/cgroup"
	"github.com/cordon/cordon/internal/sandbox/mounts"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// LandlockFix says what to do about a kernel without Landlock.
const LandlockFix = "use Linux 6.1 or later with landlock in the lsm= boot parameter, or go without this second wall with --no-landlock"

const lastFix = "anywhere, pass --isolation landlock, which needs no namespace and offers less"

const containerFix = "start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
	"--security-opt systempaths=unconfined, and run Cordon in it as an ordinary user"

// hostFacts are what decides why a host refuses namespaces.
type hostFacts struct {
	read       func(path string) string // "" if it is absent
	executable string
	borrows    bool
}

func realHost() hostFacts {
	executable, _ := os.Executable()
	return hostFacts{executable: executable, borrows: Who().Borrowed, read: func(path string) string {
		content, _ := os.ReadFile(path)
		return strings.TrimSpace(string(content))
	}}
}

// namespaceFix names what stands in the way of namespaces, where that shows, and then the fixes, best first.
func (h hostFacts) namespaceFix() string {
	return fmt.Sprintf("%s. The fixes, in order: (1) on Ubuntu, install Cordon's AppArmor profile: "+
		"`cordon doctor --apparmor %s | sudo tee /etc/apparmor.d/cordon && sudo apparmor_parser -r /etc/apparmor.d/cordon`; "+
		"(2) in a container, %s; (3) %s", h.namespaceCause(), shellWord(h.executable), containerFix, lastFix)
}

func (h hostFacts) namespaceCause() string {
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		if setting := "max_" + kind + "_namespaces"; h.read("/proc/sys/user/"+setting) == "0" {
			return fmt.Sprintf("user.%s is 0 on this host, so first raise it with `sudo sysctl -w user.%[1]s=15000`", setting)
		}
	}
	switch {
	case h.borrows && !slices.Equal(strings.Fields(h.read("/proc/self/uid_map")), []string{"0", "0", "4294967295"}):
		return "this is the host's root, in a user namespace with no unused uid to run as, so first run Cordon as an ordinary user"
	case h.read("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return "this host keeps user namespaces from ordinary users, so first allow them with `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
	case strings.Contains(h.read("/proc/self/status"), "\nSeccomp:\t2"):
		return "a seccomp filter, such as a container's, refuses them, which is a case for fix 2"
	case h.read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor keeps user namespaces from programs without a profile, which is a case for fix 1"
	}
	return "this host refuses user namespaces"
}

func shellWord(word string) string {
	return "'" + strings.ReplaceAll(escape.Line(word), "'", `'\''`) + "'"
}

// AppArmorProfile returns a profile that lets the program at a path make user namespaces, and changes nothing else.
func AppArmorProfile(executable string) (string, error) {
	if escape.Name(executable) != executable || strings.ContainsAny(executable, `\*?[]{}^@`) {
		return "", advice.Input(fmt.Errorf("AppArmor would read %s as a pattern", escape.Name(executable)), "move the program to a plainer path")
	}
	return `# Lets Cordon make the user namespaces that its sandboxes are built from.
abi <abi/4.0>,
include <tunables/global>

profile cordon "` + executable + `" flags=(unconfined) {
  userns,

  include if exists <local/cordon>
}
`, nil
}

// explainStart adds the fix to a failure to start PID 1.
func explainStart(err error) error {
	failure := fmt.Errorf("cannot create the sandbox's namespaces: %w", err)
	for _, refusal := range []error{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EUSERS, unix.ENOSYS, unix.EINVAL} {
		if errors.Is(err, refusal) {
			return advice.Hint(failure, "%s", realHost().namespaceFix())
		}
	}
	return failure
}

// explainStep adds the fix to the failure of one of PID 1's steps.
func explainStep(step string, errno unix.Errno) error {
	failure := fmt.Errorf("cannot %s: %w", escape.Line(step), errno)
	refused := errno == unix.EPERM || errno == unix.EACCES
	switch {
	case step == plan.LandlockStep:
		return advice.Hint(failure, LandlockFix)
	case step == plan.ListenerStep:
		return advice.Hint(failure, "another supervisor holds the seccomp listener, so --isolation landlock cannot run inside it")
	case step == plan.ProcStep:
		return advice.Hint(failure, "--isolation landlock finds the run's processes there; mount /proc without hidepid, or drop systemd's ProtectProc")
	case strings.HasPrefix(step, plan.OverlayStep):
		return advice.Hint(failure, "if that is a writable folder, --copy works on a copy of it")
	case step == plan.MountStep+"proc" && refused:
		return advice.Hint(failure, "parts of /proc are covered here, as in a container; %s; or, %s", containerFix, lastFix)
	case step == plan.FirstStep && refused:
		// AppArmor lets the namespaces be made, and then withholds the capabilities in them.
		return advice.Hint(failure, "%s", realHost().namespaceFix())
	case errno == unix.ELOOP:
		return advice.Hint(failure, "an earlier run left a link on that path; remove it, or use another --home or a --fresh stage")
	case errno == unix.ENOSYS:
		return advice.Hint(failure, "Cordon needs Linux 6.1 or later")
	}
	return failure
}

// Cgroups says which limits a cgroup can hold for this caller.
type Cgroups struct {
	Version             int
	Memory, Tasks, CPUs bool
}

// FindCgroups looks at the host.
func FindCgroups() (Cgroups, error) {
	table, err := mounts.Read()
	host := cgroup.Find(table)
	found := Cgroups{Version: 1, Memory: host.Has(cgroup.Memory), Tasks: host.Has(cgroup.Pids), CPUs: host.Has(cgroup.CPU)}
	if cgroup.OnlyV2() {
		found.Version = 2
	}
	return found, err
}
