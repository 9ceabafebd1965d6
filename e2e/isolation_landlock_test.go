//go:build linux

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/proctree"
	"github.com/cordon/cordon/internal/testenv"
)

func isRunning(pid int) bool {
	status, ok := proctree.StatusOf(pid)
	return ok && status.State != 'Z'
}

// These are what namespaces close in other runs, and Landlock alone leaves open.
func TestLandlockBackEndLeavesTheHostAlone(t *testing.T) {
	testenv.Need(t, "python3")
	w := onBackEnd(t, "landlock")
	w.Write(w.Dir+"/shown/file", "canary")
	bystander := w.Command("sleep", "200")
	w.Check(bystander.Start())
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
	stream, err := net.Listen("unix", w.Dir+"/shown/stream")
	w.Check(err)
	defer stream.Close()
	abstract, err := net.Listen("unix", "@"+w.Dir)
	w.Check(err)
	defer abstract.Close()
	datagrams, err := net.ListenPacket("unixgram", w.Dir+"/shown/datagrams")
	w.Check(err)
	defer datagrams.Close()

	attempts := []string{
		`os.chmod(file, 0o644)`, `os.fchmod(os.open(file, os.O_RDONLY), 0o644)`, `os.symlink(file, "link"); os.chmod("link", 0o644)`,
		`os.chmod("/proc/self/fd/%d" % os.open(file, os.O_PATH), 0o644)`, `os.utime(file, (1, 1))`, `os.utime(os.open(file, os.O_RDONLY))`,
		`os.truncate(file, 1)`, `os.open(file, os.O_RDONLY | os.O_TRUNC)`, `os.open(file, 3)`, `os.link(file, "second")`,
		`open(shown + "/new", "w")`, `os.listdir(shown + "/..")`,
		`os.kill(pid, 0)`, `signal.pidfd_send_signal(os.pidfd_open(pid), 0)`, `os.kill(-1, 0)`, `os.kill(os.getppid(), 0)`,
		`os.setpriority(os.PRIO_PROCESS, pid, 19)`, `resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))`,
		`os.sched_setaffinity(pid, os.sched_getaffinity(0))`, `fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)`,
		`os.setpgid(0, os.getpgid(os.getppid()))`, `open("/proc/%d/environ" % pid).read()`,
		`socket.socket(socket.AF_UNIX).connect(shown + "/stream")`, `socket.socket(socket.AF_UNIX).connect("\0" + os.path.dirname(shown))`,
		`socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", shown + "/datagrams")`, `socket.socket(type=socket.SOCK_DGRAM)`,
	}
	script := fmt.Sprintf("import fcntl, os, resource, signal, socket\nshown, pid = %q, %d\nfile = shown + '/file'\n", w.Dir+"/shown", bystander.Process.Pid)
	for _, attempt := range attempts {
		script += fmt.Sprintf("try:\n    %s\n    print(%q)\nexcept OSError:\n    pass\n", attempt, attempt)
	}
	w.Run("--read", w.Dir+"/shown", "--writes", "discard", "python3", "-c", script).Prints("")
	if w.Read(w.Dir+"/shown/file") != "canary" {
		t.Error("the host's file changed")
	}
	w.Do(w.Command("python3", "-c", script)).Prints(strings.Join(attempts, "\n"))
}

func TestLandlockBackEndServesOrdinaryWork(t *testing.T) {
	testenv.Need(t, "python3", "node", "cc", "make", "tar")
	w := onBackEnd(t, "landlock")
	w.Write("main.c", "int main(void) { return 0; }\n")
	out := w.Shell(`make -s main; ./main; tar cf "$TMPDIR/a.tar" main; cp -a main copy; tar xf "$TMPDIR/a.tar"; truncate -s 1 copy; mktemp >/dev/null
		timeout 0.1 sleep 100 || echo $?; sleep 100 & kill $!
		python3 -c 'import asyncio, subprocess; asyncio.run(asyncio.to_thread(subprocess.run, ["echo", "python"]))'
		node -e 'console.log(require("child_process").execSync("echo node").toString())'`).Prints("124\npython\nnode")
	if len(out.Result.Denials) > 0 || strings.Contains(out.Stderr, "ermission") {
		t.Errorf("got %v", out)
	}
	w.Shell("id", "--allow-command", "sh").Exits(126).Says("--allow-command /usr/bin/id")
	w.Run("--writes", "direct", "true").Exits(125).Says("--isolation landlock cannot enforce --writes direct")
}

func TestAHostWithoutUserNamespacesIsToldTheFixesInOrder(t *testing.T) {
	testenv.Need(t, "unshare")
	t.Parallel()
	w := testenv.New(t)
	// This limit belongs to the user namespace that the test makes, and ends with it.
	without := func(args ...string) testenv.Output {
		const script = `echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"`
		return w.Do(w.Command("unshare", append([]string{"-Ur", "sh", "-ec", script, "sh", testenv.Binary}, args...)...))
	}
	doctor := without("doctor").Exits(1)
	for _, text := range []string{without("run", "true").Exits(125).Stderr, doctor.Stdout} {
		rest := text
		for _, fix := range []string{"max_user_namespaces", "AppArmor", "container", "--isolation landlock"} {
			var found bool
			if _, rest, found = strings.Cut(rest, fix); !found {
				t.Errorf("%q is missing or out of order in %s", fix, text)
			}
		}
	}
	without("run", "--isolation", "landlock", "--writes", "apply", "sh", "-c", "echo works > file").OK()
	if w.Read("file") != "works\n" {
		t.Error("the write did not land")
	}
}

func TestLandlockBackEndRecordsNoSearchAlongPath(t *testing.T) {
	w := onBackEnd(t, "landlock")
	id := w.Run("--env", "PATH=/usr/share:/absent:/usr/bin", "env", "true").OK().Result.ID
	if log := w.Cordon("log", id).OK().Stdout; !strings.Contains(log, "/usr/bin/true") || strings.Contains(log, "/usr/share/true") || strings.Contains(log, "/absent/true") {
		t.Errorf("got %s", log)
	}
}

func TestLandlockBackEndGivesEachRunItsFolders(t *testing.T) {
	w := onBackEnd(t, "landlock")
	w.Write("temp/kept", "")
	w.Shell(`ls "$TMPDIR"`, "--env", "TMPDIR="+w.Workspace+"/temp").Prints("kept")
	w.Shell(`touch "$TMPDIR/new"; ls "$TMPDIR"`, "--env", "TMPDIR=/tmp").Prints("new")
	aboveHome := w.Command(testenv.Binary, "run", "sh", "-c", `touch new; ls "$PWD"`)
	aboveHome.Dir = w.Dir
	w.Do(aboveHome).Prints("new")
}
