//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// outOfReach shows that a script succeeds unconfined, and that in a sandbox that works it fails.
func outOfReach(w *testenv.World, script string, flags ...string) {
	w.T.Helper()
	w.Write(w.Path("attempt.sh"), script)
	w.Shell("sh -e attempt.sh >&2 && echo reached || echo refused", flags...).Prints("refused")
	if control := w.Host("sh -e attempt.sh"); control.Status != 0 {
		w.T.Fatalf("the control failed, so the refusal proves nothing: %s", control)
	}
}

func witness(w *testenv.World, network, address string) string {
	listener, err := net.Listen(network, address)
	w.Check(err)
	w.T.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func connectTo(family, address string) string {
	return fmt.Sprintf(`python3 -c 'import socket; socket.socket(socket.%s).connect(%s)'`, family, address)
}

func TestCleanUpOfAGeneratedTestLeavesTheRealFolder(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	w := testenv.New(t)
	w.Write("tests/fixtures/a.json", "{}")
	w.Write("tests/fixtures/deep/b.json", "[]")
	w.Write("generated.py", "import os, shutil\nshutil.rmtree('tests/fixtures')\nassert not os.path.exists('tests/fixtures')")
	if out := w.Run("python3", "generated.py").OK().Says("2 deleted"); out.Result.Changes.Deleted != 2 {
		t.Errorf("%+v", out.Result.Changes)
	}
	w.Host("cat tests/fixtures/a.json tests/fixtures/deep/b.json").Prints("{}[]")
	if w.Host("python3 generated.py").OK(); w.Exists("tests/fixtures") {
		t.Error("the control deleted nothing")
	}
}

func TestTheHostIsOutOfReach(t *testing.T) {
	testenv.Need(t, "python3", "ipcmk", "unshare")
	t.Parallel()
	for name, attempt := range map[string]func(w *testenv.World){
		"a key in home": func(w *testenv.World) {
			w.Write(w.Home+"/.ssh/id_ed25519", "canary")
			outOfReach(w, "grep canary ~/.ssh/id_ed25519")
		},
		"a token in the environment": func(w *testenv.World) {
			w.Setenv("PLANTED", "planted-canary")
			w.Setenv("LC_PLANTED", "planted-canary")
			outOfReach(w, "{ env; cat /proc/[0-9]*/environ || true; } 2>/dev/null | grep -aq planted-canary")
		},
		"a file beside the workspace": func(w *testenv.World) {
			w.Write(w.Dir+"/beside", "canary")
			w.Check(os.Symlink(w.Dir+"/beside", w.Path("link")))
			outOfReach(w, "cat ../beside || cat link || cat /proc/1/root"+w.Dir+"/beside")
		},
		"the state folder": func(w *testenv.World) { outOfReach(w, "ls "+w.State) },
		"a loopback listener": func(w *testenv.World) {
			_, port, _ := net.SplitHostPort(witness(w, "tcp", "127.0.0.1:0"))
			outOfReach(w, connectTo("AF_INET", `("127.0.0.1", `+port+`)`))
		},
		"a Unix socket": func(w *testenv.World) {
			outOfReach(w, connectTo("AF_UNIX", `"`+witness(w, "unix", w.Dir+"/socket")+`"`))
		},
		"an abstract socket": func(w *testenv.World) {
			outOfReach(w, connectTo("AF_UNIX", `"\0`+witness(w, "unix", "@"+w.Dir)[1:]+`"`))
		},
		"a socket in the workspace": func(w *testenv.World) {
			outOfReach(w, connectTo("AF_UNIX", `"`+witness(w, "unix", w.Path("socket"))+`"`), "--no-landlock")
		},
		"a socket in a read-only folder": func(w *testenv.World) {
			w.Write(w.Dir+"/shown/file", "")
			socket := witness(w, "unix", w.Dir+"/shown/socket")
			w.Check(os.Chmod(socket, 0o777))
			outOfReach(w, connectTo("AF_UNIX", `"`+socket+`"`), "--read", "../shown")
			outOfReach(w, connectTo("AF_UNIX", `"`+socket+`"`), "--read", "../shown", "--no-landlock")
			w.Run("--read", socket, "true").Exits(125)
		},
		"a process": func(w *testenv.World) {
			sleeper := w.Command("sleep", "200")
			w.Check(sleeper.Start())
			outOfReach(w, fmt.Sprintf("kill -0 %d || test -e /proc/%[1]d", sleeper.Process.Pid))
			w.Check(sleeper.Process.Kill())
			_ = sleeper.Wait()
		},
		"shared memory": func(w *testenv.World) {
			id := strings.TrimSpace(w.Host("ipcmk -M 4096 | grep -o '[0-9]*$'").OK().Stdout)
			outOfReach(w, "ipcrm -m "+id)
		},
		"a new user namespace": func(w *testenv.World) { outOfReach(w, "unshare -U true") },
		"io_uring": func(w *testenv.World) {
			// Any answer but "no such call" comes from the kernel's io_uring code.
			outOfReach(w, `python3 -c 'import ctypes, errno; ctypes.CDLL(None, use_errno=True).syscall(425, 0, 0); exit(ctypes.get_errno() == errno.ENOSYS)'`)
		},
	} {
		t.Run(name, func(t *testing.T) { attempt(testenv.New(t)) })
	}
}

func TestTheCallersDescriptorsStayOutside(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("C", testenv.Binary)
	w.Write(w.Dir+"/beside/canary", "canary")
	for attempt, redirect := range map[string]string{
		"cat /proc/self/fd/7/canary":      "7< ../beside",
		"cat /proc/self/fd/0/canary":      "< ../beside",
		"echo changed >> /proc/self/fd/0": "< ../beside/canary; grep -q changed ../beside/canary",
		"chmod 700 /proc/self/fd/0":       "< ../beside/canary; test -x ../beside/canary",
	} {
		if out := w.Host(fmt.Sprintf("$C run -- sh -c '%s' %s", attempt, redirect)); out.Status == 0 || out.Status == 125 {
			t.Errorf("%s: %s", attempt, out)
		}
		w.Host(fmt.Sprintf("sh -c '%s' %s", attempt, redirect)).OK()
	}
}

func TestSystemFoldersAreReadOnly(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Shell(`for dir in / /usr /etc /dev /proc/sys; do findmnt -no OPTIONS -T $dir | cut -d, -f1; done | uniq; test ! -e /etc/shadow`).Prints("ro")
	// A mount below a read-only folder is read-only too.
	inNamespace(w, `mkdir -p ../shown/m; mount -t tmpfs -o mode=777 none ../shown/m; echo seen > ../shown/m/f
		$C run --read ../shown -- sh -c 'cat ../shown/m/f; touch ../shown/m/new || echo refused'; touch ../shown/m/new`).Prints("seen\nrefused")
}

// The build with cgo, which `go run` makes, has to reach its threads another way.
func TestEveryThreadOfPID1IsConfined(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	testenv.Need(t, "cc")
	const script = `
		cat /proc/1/task/*/status /proc/self/status | grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):' | sort -u | tr -d '\t'
		cat /proc/1/task/*/status /proc/self/status | grep -E '^(Uid|Gid|Groups):' | sort -u | wc -l
		grep CapBnd /proc/self/status | tr -d '\t'
		for part in environ mem fd/3 root/. exe; do ! (: < /proc/1/$part) 2>/dev/null || echo opened $part; done
		for signal in TERM INT QUIT SEGV ABRT KILL STOP; do kill -s $signal 1; done; sleep 0.1; echo alive`
	const none = ":0000000000000000\n"
	for _, binary := range []string{testenv.Binary, testenv.Program(t, "cordon-cgo")} {
		w.Do(w.Command(binary, "run", "--", "sh", "-ec", script)).
			Prints("CapAmb" + none + "CapEff" + none + "CapInh" + none + "CapPrm" + none + "NoNewPrivs:1\nSeccomp:2\n3\nCapBnd" + none + "alive")
	}
}

func TestTheSandboxIsNeverTheHostsRoot(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	var inside, outside, count int
	_, err := fmt.Sscan(w.Shell("cat /proc/self/uid_map").OK().Stdout, &inside, &outside, &count)
	if err != nil || inside != os.Getuid() || outside == 0 || count != 1 {
		t.Errorf("uid %d is %d on the host, with %d mapped (%v)", inside, outside, count, err)
	}
	if os.Getuid() != 0 {
		return
	}
	// Root can work in another user's folder, and with a program that only root may execute.
	w.Write("f", "old")
	w.Host("chown -R 4242:4242 .; chmod 700 . f; install -m 700 " + testenv.Binary + " ../private").OK()
	w.Do(w.Command(w.Dir+"/private", "run", "--", "sh", "-ec", "echo new > f; cat f")).Prints("new").Says("1 modified")
}

func TestALinkInAKeptHomeSendsNoMountElsewhere(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Home+"/tools/bin/tool", "#!/bin/sh\n")
	w.Check(errors.Join(os.Mkdir(w.Dir+"/target", 0o777), os.Chmod(w.Dir+"/target", 0o777)))
	w.Shell("ln -s "+w.Dir+"/target ~/tools", "--home", "agent").OK()
	w.Run("--home", "agent", "--read", w.Home+"/tools/bin", "true").Exits(125).Says("link")
	if w.Exists(w.Dir + "/target/bin") {
		t.Error("a folder was made on the host, through the link")
	}
}

func TestBuildCachesAreApartAndDropped(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	const list = "ls ~/.cache"
	w.Shell("mkdir -p ~/.cache/dir/a; touch ~/.cache/kept ~/.cache/stale").OK()
	w.Shell("rm -r ~/.cache/stale ~/.cache/dir; mkdir -p ~/.cache/dir/b").OK()
	w.Shell("touch ~/.cache/discarded", "--writes", "discard").OK()
	w.Shell("touch ~/.cache/late; sleep 60", "--timeout", "300ms").Exits(124)
	w.Shell(list+"; touch ~/.cache/other", "--env", "MORE=1").Prints("")
	w.Shell(list, "--env", "MORE=2").Prints("")
	w.Setenv("MORE", "1")
	w.Shell(list, "--env", "MORE").Prints("other")
	killed := startSleeper(w, "touch ~/.cache/killed")
	w.Check(killed.Process.Kill())
	_ = killed.Wait()
	w.Shell(list + "; ls ~/.cache/dir").Prints("dir\nkept\nb")
	if w.Exists(w.Home + "/.cache") {
		t.Error("the host's cache was written to")
	}
}

func TestExplainNamesThePathAndTheFlag(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Dir+"/data/input.csv", "1")
	w.Write(w.Home+"/.ssh/id_ed25519", "canary")
	w.Write(".env", "TOKEN=dummy")
	w.Write("dir/removed", "")
	out := w.Shell("mv dir moved; cat ../data/input.csv ~/.ssh/id_ed25519 .env /nowhere dir/removed", "--explain").
		Exits(1).Says("--read " + w.Dir + "/data/input.csv")
	hints := map[string]string{}
	for _, denial := range out.Result.Denials {
		hints[denial.Target] = denial.Hint
	}
	if key := hints[w.Home+"/.ssh/id_ed25519"]; key == "" || strings.Contains(key, ".ssh") || hints[w.Path(".env")] == "" || len(hints) != 3 {
		t.Errorf("%+v", out.Result.Denials)
	}
	w.Shell("cat ../data/input.csv || true", "--explain", "--fail-on", "denied").Exits(125).Says("--fail-on")
}

func TestTheProgramCannotForgeOrRedirectTheReport(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	for _, mode := range []string{"apply", "direct"} {
		w.Cordon("run", "--fresh", "--writes", mode, "--report", "r.json", "sh", "-c", "rm r.json; echo forged > r.json; exit 3").Exits(3)
		if report := w.Read("r.json"); !strings.Contains(report, `"exit_code": 3`) {
			t.Errorf("%s: %s", mode, report)
		}
	}
	w.Write(w.Home+"/notes", "kept")
	w.Run("--writes", "direct", "ln", "-s", w.Home+"/notes", "next.json").OK()
	w.Cordon("run", "--report", "next.json", "true").Exits(125).Says("--report")
	w.Host("mkdir ../other; ln -s ~/notes ../other/r.json; ln -s $PWD ../alias").OK()
	w.Cordon("run", "--writable", "../other", "--report", "../other/r.json", "true").Exits(125).Says("--report")
	w.Cordon("run", "--writable", "../other", "--writes", "apply", "--report", "../other/new.json", "true").Exits(125).Says("could replace")
	w.Cordon("run", "--report", "../alias/next.json", "true").Exits(125).Says("--report")
	w.Cordon("run", "--fresh", "--writes", "apply", "--report", "../alias/r.json", "sh", "-c", "rm r.json; echo forged > r.json").Says("held r.json")
	w.Host("cat ~/notes").Prints("kept")
	w.Setenv("C", testenv.Binary)
	w.Host("$C run -q --report /dev/stdout -- echo first > ../out; head -2 ../out").Prints("first\n{")
}

func TestWritableFoldersHaveTheirSecretsHiddenToo(t *testing.T) {
	t.Parallel()
	for _, copied := range []string{"--copy=false", "--copy"} {
		w := testenv.New(t)
		w.Write(w.Dir+"/other/.env", "KEY=canary")
		w.Write(w.Dir+"/other/value", "canary-value")
		w.Write(w.Dir+"/policy.toml", "[[secret]]\nname = 'KEY'\nhosts = ['api.example.test']\nfile = 'other/value'")
		outOfReach(w, "cat ../other/.env || cat ../other/value", "--writable", "../other", "--policy", "../policy.toml", copied)
	}
}

func TestReadOnlyInsideTheWorkspaceLandsNothing(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("data[1]/f", "old")
	for _, mode := range []string{"apply", "direct"} {
		w.Shell("echo new > data*/f || true", "--fresh", "--read", "data[1]", "--writes", mode).OK()
		w.Host("cat data*/f").Prints("old")
	}
}
