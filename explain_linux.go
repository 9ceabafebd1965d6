package cordon

import (
	"os"
	"slices"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy/sensitive"
)

// Past this many, denied paths are no longer recorded.
const maxPathDenials = 200

// routinePaths are looked for by nearly every program, which then does without them.
var routinePaths = []string{
	"/proc", "/sys", "/dev", "/run", "/var/run", "/etc/ld.so.preload", "/etc/selinux", "/etc/host.conf", "/etc/gai.conf",
	"/etc/locale.alias", "/etc/terminfo", "/etc/machine-id",
}

// explainPath records a path that the program missed, if the host has it. The program learns nothing from this.
func (r *runner) explainPath(name string) {
	if len(r.denied) >= maxPathDenials || withinAny(name, routinePaths) || paths.Within(name, r.stateDir) {
		return
	}
	hidden := r.hidden.Record.Covers(name)
	// Anything else that a shown folder lacks, the program removed itself.
	if !hidden && r.shows(name) && !slices.Contains(r.spec.View.Hidden, name) {
		return
	}
	if _, err := os.Lstat(name); err != nil {
		return
	}
	denial := Denial{Kind: "path", Target: name, Rule: "not shown in the sandbox", Hint: "allow it with --read " + escape.Name(name)}
	if hidden {
		denial.Rule = "hidden, as a secret or by --hide"
		denial.Hint = "if no --hide covers it and the program may have it, allow it with --read " + escape.Name(name)
	} else if why := sensitive.Why(name, r.home, r.stateDir); why != "" {
		denial.Rule, denial.Hint = "not shown in the sandbox: "+why, "--read would show it, but prefer --secret for a credential"
	}
	r.denied = append(r.denied, denial)
}
