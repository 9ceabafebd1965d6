//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv"
)

const systemOnly = "PATH=/usr/bin:/bin"

func TestAllowCommandHoldsAtEveryExec(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	for name, script := range map[string]string{
		"by name":           "touch marker",
		"by path":           "/usr/bin/touch marker",
		"through a wrapper": "env touch marker",
		"through a link":    "ln -s /usr/bin/touch /tmp/env; /tmp/env marker",
		"as a copy":         "cp /usr/bin/touch /tmp/env; /tmp/env marker",
		"as an interpreter": "cp /usr/bin/env /tmp/s; printf '#!/usr/bin/touch marker\n' > /tmp/s; /tmp/s",
		"by descriptor":     `python3 -c 'import os; os.execve(os.open("/usr/bin/touch", os.O_RDONLY), ["touch", "marker"], {})'`,
		"from memory": `python3 -c 'import os; f = os.memfd_create("x"); os.write(f, open("/usr/bin/touch", "rb").read()); ` +
			`os.execve(f, ["touch", "marker"], {})'`,
		"through the loader": `for loader in /lib64/ld-linux-*.so.2 /lib/ld-linux-*.so.1; do $loader /usr/bin/touch marker; done`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			script = "set +e; " + script + "; test -e marker"
			w.Shell(script, "--env", systemOnly, "--writes", "discard").OK()
			w.Shell(script, "--env", systemOnly, "--writes", "discard", "--allow-command", "sh,env,ln,cp,python3").Exits(1)
		})
	}
}

func TestAllowCommandNamesWhatItRefused(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("tools/greet", "#!/bin/bash\necho hello\n")
	allowing := func(names string, args ...string) testenv.Output {
		return w.Run(append([]string{"--env", systemOnly, "--allow-command", names, "--"}, args...)...)
	}

	got := allowing("sh,cat", "sh", "-c", "echo a | cat; id; id").Says("--allow-command /usr/bin/id")
	want := []cordon.Denial{{Kind: "command", Target: "/usr/bin/id", Rule: "it is not among the allowed commands", Hint: "allow it with --allow-command /usr/bin/id"}}
	if strings.TrimSpace(got.Stdout) != "a" || !slices.Equal(got.Result.Denials, want) {
		t.Errorf("got %v", got)
	}
	allowing("cat", "id").Exits(126).Says("--allow-command must name it")
	allowing("tools/greet", "tools/greet").Exits(126).Says("--allow-command /bin/bash")
	allowing("tools/greet,bash", "tools/greet").Prints("hello")
	if got := allowing("./tools,/usr/bin", "sh", "-c", "tools/greet | cat").Prints("hello"); len(got.Result.Denials) > 0 {
		t.Errorf("a folder allows its programs, but got %v", got)
	}
	w.Run("--allow-command", "true", "--no-landlock", "true").Exits(125).Says("enforced by Landlock")
}
