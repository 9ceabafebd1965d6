//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/testenv"
)

// HumanEval is by Chen et al., 2021 (MIT licence). It is not part of this repository.
func TestHumanEval(t *testing.T) {
	data := os.Getenv("CORDON_TEST_DATA")
	if data == "" {
		t.Skip("set CORDON_TEST_DATA to a folder that holds HumanEval.jsonl.gz")
	}
	testenv.Need(t, "python3")
	t.Parallel()
	w := testenv.New(t)
	file, err := os.Open(data + "/HumanEval.jsonl.gz")
	w.Check(err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	w.Check(err)
	python := strings.TrimSpace(w.Host(`python3 -c 'import sys; print(sys.executable)'`).OK().Stdout)

	count := 0
	for decoder := json.NewDecoder(unpacked); decoder.More(); count++ {
		var problem map[string]string
		w.Check(decoder.Decode(&problem))
		if count%testenv.Size(16, 1) != 0 {
			continue
		}
		check := "\n" + problem["test"] + "\ncheck(" + problem["entry_point"] + ")\n"
		w.Write("right.py", problem["prompt"]+problem["canonical_solution"]+check)
		if out := w.Run("--", python, "right.py"); out.Status != 0 {
			t.Errorf("%s: %s", problem["task_id"], out)
		}
		w.Write("wrong.py", problem["prompt"]+"    return None\n"+check)
		if out := w.Run("--", python, "wrong.py"); out.Status != 1 || !strings.Contains(out.Stderr, "Traceback") {
			t.Errorf("%s, answered wrongly: %s", problem["task_id"], out)
		}
	}
	if count != 164 {
		t.Errorf("read %d problems", count)
	}
}

func TestRuntimesWorkWithNoFlags(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ tools, file, content, script, want string }{
		"multiprocessing": {"python3", "mp.py", `import multiprocessing as mp
def square(x): return x * x
if __name__ == "__main__":
    for method in ("fork", "forkserver", "spawn"):
        with mp.get_context(method).Pool(2) as pool: assert pool.map(square, [2, 3]) == [4, 9]
    with mp.Manager() as manager: print(manager.dict(a=1)["a"])`, "python3 mp.py", "1"},
		"asyncio": {"python3", "a.py", `import asyncio, time
def slow(): time.sleep(0.2); return "done"
print(asyncio.run(asyncio.wait_for(asyncio.to_thread(slow), 30)))`, "python3 a.py", "done"},
		"sockets": {"python3", "s.py", `import socket
for family, address in ((socket.AF_UNIX, "/tmp/s"), (socket.AF_UNIX, "in-workspace"), (socket.AF_UNIX, "\0abstract"),
                        (socket.AF_INET, ("localhost", 8000)), (socket.AF_INET, ("0.0.0.0", 80)), (socket.AF_INET6, ("::1", 8001))):
    server, client = socket.socket(family), socket.socket(family)
    server.bind(address); server.listen(); client.connect(address); client.send(b"x")
    assert server.accept()[0].recv(1) == b"x"
print(socket.gethostbyname(socket.gethostname()))`, "python3 s.py", "127.0.0.1"},
		"node": {"node", "n.js", `const cp = require("child_process"), http = require("http");
if (process.send) { process.send(cp.execSync("echo child").toString().trim()); process.disconnect(); }
else cp.fork(__filename).on("message", word => {
  require("os").networkInterfaces(); require("os").userInfo();
  const server = http.createServer((_, reply) => reply.end(word)).listen(0, async () => {
    console.log(await (await fetch("http://localhost:" + server.address().port)).text()); process.exit(); }); });`, "node n.js", "child"},
		"jvm": {"java javac", "Main.java", `public class Main { public static void main(String[] a) throws Exception {
  java.security.SecureRandom.getInstanceStrong(); java.net.InetAddress.getLocalHost();
  System.out.println(new ProcessBuilder("true").start().waitFor()); } }`, "javac Main.java && java Main", "0"},
		"gcc":         {"cc", "m.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }", "cc m.c -o m && ./m", "hello"},
		"mktemp":      {"mktemp", "", "", `f=$(mktemp); echo a > "$f"; cat "$f"; rmdir "$(mktemp -d -p /var/tmp)"`, "a"},
		"ps":          {"ps", "", "", "ps -o comm= -p $$", "sh"},
		"identity":    {"whoami", "", "", "whoami >/dev/null; echo $(id -u):$(id -g)", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())},
		"dev stdout":  {"sh", "", "", "echo a > /dev/stdout; echo b > /dev/stderr; echo c | cat /dev/stdin", "a\nc"},
		"tar":         {"tar", "f", "x", "tar --owner=1234 --group=1234 -cf /tmp/a.tar f; rm f; tar -xf /tmp/a.tar; cat f", "x"},
		"local clone": {"git", "", "", "git clone -q . c && git -C c fsck && ln c/f c/g && cat c/g", "one"},
		"no #! line":  {"sh", "", "", "echo 'echo plain' > s; chmod +x s; ./s", "plain"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Need(t, strings.Fields(c.tools)...)
			w := testenv.New(t)
			if c.file != "" {
				w.Write(c.file, c.content)
			}
			if c.tools == "git" {
				w.Host("git init -q; echo one > f; git add f; git commit -qm first").OK()
			}
			w.Shell(c.script).Prints(c.want)
		})
	}
}

func TestTrueLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("src/a", "a")
	w.Write(".env", "TOKEN=dummy")
	const listing = `find . -printf '%p %m %s %T@ %C@\n' | sort`
	before := w.Host(listing).OK().Stdout
	if out := w.Run("true").OK(); out.Stdout+withoutProgress(out.Stderr) != "" || out.Result.Changes.Stage != "" {
		t.Errorf("true was noticed: %s", out)
	}
	running := startSleeper(w, "echo b > src/a; touch new")
	w.Host(listing).Prints(strings.TrimSpace(before))
	w.Check(running.Process.Kill())
	_ = running.Wait()
	w.Host(listing).Prints(strings.TrimSpace(before))
}

func TestRenamingFoldersThatExistedBefore(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	const setUp = `mkdir -p a/b/c a/ro/deep full/x empty swap1 swap2; echo 1 > a/b/c/f; echo 2 > a/ro/deep/g; ln -s b/c a/link
		echo 3 > swap1/one; echo 4 > swap2/two; chmod 555 a/ro; chmod 750 a/b`
	const script = `python3 -c '
import ctypes, errno, os
def fails(*names):
    try: os.rename(*names)
    except OSError as e: print(errno.errorcode[e.errno])
fails("a", "full"); fails("a", "a/b/inside"); fails("missing", "x")
os.rename("a/", "moved"); os.chdir("moved"); os.rename("b", "../empty"); os.chdir("..")
top = os.open(".", os.O_RDONLY); os.rename("full", "fuller", src_dir_fd=top, dst_dir_fd=top)
print(ctypes.CDLL(None).renameat2(-100, b"swap1", -100, b"swap2", 2))'
		find . -mindepth 1 -printf '%p %y %m %l\n' | sort; cat empty/c/f moved/ro/deep/g`
	control, w := testenv.New(t), testenv.New(t)
	control.Host(setUp).OK()
	w.Host(setUp).OK()
	w.Shell(script).Prints(strings.TrimSpace(control.Host(script).OK().Stdout))
	if !w.Exists("a/b/c/f") || w.Exists("moved") {
		t.Error("the rename reached the host")
	}
}

func TestBytesPassThrough(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	args := []string{"", "two words", "--flag", "\xff\n*", "$HOME"}
	if got := w.Run(append([]string{"--", "printf", `%s\0`}, args...)...).OK().Stdout; got != strings.Join(args, "\x00")+"\x00" {
		t.Errorf("arguments became %q", got)
	}

	// More than the limit on captured output: what passes through is not captured.
	data := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	w.Write(w.Dir+"/input", string(data))
	file, err := os.Open(w.Dir + "/input")
	w.Check(err)
	defer file.Close()
	for name, stdin := range map[string]io.Reader{"pipe": bytes.NewReader(data), "file": file} {
		command := w.Command(testenv.Binary, "run", "--", "cat", "/dev/stdin")
		command.Stdin = stdin
		if w.Do(command).OK().Stdout != string(data) {
			t.Errorf("input from a %s changed on the way", name)
		}
	}
}

func TestStreamsBehaveAsInAShell(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("C", testenv.Binary)
	w.Write(w.Dir+"/lines", "1\n2\n3\n")
	w.Host(`while read l; do $C run -- echo $l; done < ../lines`).Prints("1\n2\n3")
	w.Host(`cat ../lines | while read l; do $C run -- echo $l; done`).Prints("1\n2\n3")
	w.Host(`cat ../lines | { $C run -- sh -c 'read l; echo in $l'; cat; }`).Prints("in 1\n2\n3")
	w.Host(`$C run -- sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1`).Prints("1\n2\n3")
	w.Host(`{ $C run -- yes || echo $? >&2; } | head -1`).Prints("y").Says("141")
	w.Host(`echo | $C run -- sh -c 'test -p /dev/stdin && test -p /dev/stdout && echo pipes' | cat`).Prints("pipes")
	w.Host(`$C run -- echo a > /dev/full`).Exits(125).Says("no space left")
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("plain", "text")
	w.Write(w.Dir+"/outside", "#!/bin/sh\n")
	w.Write("orphan", "#!/no/such/interpreter\n")
	for _, c := range []struct {
		args    []string
		status  int
		outcome cordon.Outcome
		says    string
	}{
		{[]string{"sh", "-c", "exit 42"}, 42, cordon.Exited, ""},
		{[]string{"sh", "-c", "kill -TERM $$"}, 143, cordon.Signaled, ""},
		{[]string{"--timeout", "100ms", "sleep", "60"}, 124, cordon.TimedOut, "--timeout"},
		{[]string{"no-such-program"}, 127, cordon.Exited, "no-such-program: command not found"},
		{[]string{"./missing"}, 127, cordon.Exited, "no such file"},
		{[]string{"./orphan"}, 127, cordon.Exited, "interpreter"},
		{[]string{w.Dir + "/outside"}, 127, cordon.Exited, "--read " + w.Dir + "/outside"},
		{[]string{"./plain"}, 126, cordon.Exited, "chmod +x"},
		{[]string{"--"}, 125, cordon.Refused, "no program to run"},
		{[]string{"--read", "/no/such/path", "echo"}, 125, cordon.Refused, "/no/such/path"},
		{[]string{"--read", "/", "echo"}, 125, cordon.Refused, "name only the folders"},
		{[]string{"--read", w.State, "echo"}, 125, cordon.Refused, "state"},
		{[]string{"--read", w.Home, "--home", "kept", "echo"}, 125, cordon.Refused, "has its own"},
		{[]string{"--writable", w.Home, "echo"}, 125, cordon.Refused, "--home"},
		{[]string{"-C", "/no/such/folder", "echo"}, 125, cordon.Refused, "/no/such/folder"},
		{[]string{"--timeout", "soon", "echo"}, 125, cordon.Refused, "soon"},
		{[]string{"--memory", "lots", "echo"}, 125, cordon.Refused, "lots"},
	} {
		out := w.Run(c.args...).Exits(c.status).Says(c.says)
		if out.Result.Outcome != c.outcome || out.Result.ExitCode != c.status || out.Stdout != "" || strings.Count(out.Stderr, "\n") > 1 {
			t.Errorf("%q: %+v\n%s", c.args, out.Result, out)
		}
	}
	w.Cordon("run", "--timeot", "1s", "true").Exits(125).Says("did you mean --timeout?")
	w.Cordon("run", "--report", "/no/such/r.json", "true").Exits(125).Says("--report")
	w.Cordon("rnu").Exits(2).Says("run")
	if os.Getuid() != 0 {
		w.Check(os.Chmod(w.Dir+"/outside", 0))
		w.Run("--read", w.Dir+"/outside", "true").Exits(125).Says("permission denied")
	}
}

func TestGrants(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Dir+"/data/f", "data")
	w.Write(w.Dir+"/out/old", "old")
	w.Write(w.Dir+"/odd,name:here/f", "odd")
	w.Check(errors.Join(os.Symlink("data", w.Dir+"/link"), os.Chmod(w.Dir+"/data", 0o700)))
	w.Setenv("PASSED", "value")

	w.Shell("cat ../link/f; ! touch ../data/new", "--read", "../link").Prints("data")
	w.Shell("cat ../odd*/f", "--read", "../odd,name:here").Prints("odd")
	w.Shell("cat ../data/f; ! echo x > ../data/f", "--read", "../data/f").Prints("data")
	w.Shell("ls ../state 2>/dev/null || echo unseen; touch ~/.cache/a", "--read", w.Dir).Prints("unseen")
	w.Shell("echo $PASSED $SET ${UNSET-none}", "--env", "PASSED", "--env", "SET=a=b", "--env", "UNSET").Prints("value a=b none")

	if out := w.Shell("echo new > ../out/new; cat ../out/old", "--writable", "../out").Prints("old"); out.Result.Changes.Added != 1 || w.Exists("../out/new") {
		t.Errorf("a write to a --writable folder was not staged: %s", out)
	}

	testenv.Need(t, "git")
	w.Shell("echo login > ~/token; git config user.name", "--home", "agent").Prints("Test")
	w.Shell("cat ~/token", "--home", "agent").Prints("login")
	w.Shell("cat ~/token", "--home", "other").Exits(1)
	w.Shell("cat ~/token").Exits(1)
	if w.Exists(w.Home + "/token") {
		t.Error("a kept home reached the real one")
	}
}

func TestRootfsTakesThePlaceOfTheSystem(t *testing.T) {
	testenv.Need(t, "ldd")
	t.Parallel()
	w := testenv.New(t)
	w.Host(`mkdir -p ../image/etc ../image/bin ../image/tmp; echo image > ../image/etc/marker; cp -L /bin/sh /bin/cat ../image/bin
		for lib in $(ldd /bin/sh /bin/cat | grep -o '[[:space:]]/[^ ]*'); do mkdir -p ../image${lib%/*}; cp -L $lib ../image$lib; done`).OK()
	const listing = "find ../image | sort"
	before := w.Host(listing).Stdout
	out := w.Shell("cat /etc/marker; test ! -e /usr/bin/env; ! echo x > /etc/marker; echo a > /tmp/a; echo b > b", "--rootfs", "../image").Prints("image")
	if out.Result.Changes.Added != 1 || w.Host(listing).Stdout != before {
		t.Errorf("the image changed, or the write was lost: %s", out)
	}
}

func TestHomeIsNeverTheWorkspace(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write(w.Home+"/notes", "private")
	for _, dir := range []string{w.Home, w.Dir, "/"} {
		out := w.Shell("test ! -e "+w.Home+"/notes; touch scratch", "-C", dir).OK().Says("workspace")
		if out.Result.Enforcement.Workspace != "empty" || strings.Count(out.Stderr, "\n") != 1 {
			t.Errorf("in %s: %s", dir, out)
		}
	}
}

func TestWorkspacesThatAnOverlayCannotServe(t *testing.T) {
	t.Parallel()
	expectCopy := func(w *testenv.World, out testenv.Output) {
		w.T.Helper()
		if out.OK(); out.Result.Enforcement.Workspace != "copy" || out.Result.Changes.Modified != 1 {
			w.T.Errorf("%+v\n%s", out.Result, out)
		}
	}
	t.Run("a mount inside", func(t *testing.T) {
		w := testenv.New(t)
		out := inNamespace(w, `mkdir m; mount -t tmpfs none m; echo old > m/f
			$C run --report ../r.json -- sh -c 'cat m/f; echo new > m/f'; cat m/f`).Prints("old\nold")
		w.Check(json.Unmarshal([]byte(w.Read("../r.json")), &out.Result))
		expectCopy(w, out)
	})
	t.Run("the state folder inside", func(t *testing.T) {
		w := testenv.New(t)
		w.Write("f", "old")
		w.Setenv("CORDON_STATE_DIR", w.Path("state"))
		expectCopy(w, w.Shell("test ! -e state; echo new > f"))
	})
	t.Run("the state folder on an overlay", func(t *testing.T) {
		w := testenv.New(t)
		w.Write("f", "old")
		out := inNamespace(w, `mkdir ../l ../u ../k ../o; mount -t overlay none -o userxattr,lowerdir=../l,upperdir=../u,workdir=../k ../o
			export CORDON_STATE_DIR=../o/state; $C run -- sh -c 'echo warm > ~/.cache/c'
			$C run --report ../r.json -- sh -c 'echo new > f; cat ~/.cache/c'`).Prints("warm")
		w.Check(json.Unmarshal([]byte(w.Read("../r.json")), &out.Result))
		expectCopy(w, out)
	})
	t.Run("another group's files", func(t *testing.T) {
		w := testenv.New(t)
		group := otherGroup(t)
		w.Write("shallow", "old")
		w.Check(os.Chown(w.Path("shallow"), -1, group))
		expectCopy(w, w.Shell("echo new > shallow", "--fresh"))

		const deep = "1/2/3/4/5/6/7/8/9/10/deep"
		w.Write(deep, "old")
		w.Check(errors.Join(os.Remove(w.Path("shallow")), os.Chown(w.Path(deep), -1, group)))
		w.Shell("echo new > "+deep, "--fresh").Exits(2).Says("--copy")
		expectCopy(w, w.Shell("echo new > "+deep, "--fresh", "--copy"))
	})
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	var report struct{ Findings []cordon.Diagnosis }
	w.Check(json.Unmarshal([]byte(w.Cordon("doctor", "--json").OK().Stdout), &report))
	byCgroup := w.Run("true").Result.Enforcement.Memory == "cgroup"
	seen := false
	for _, finding := range report.Findings {
		if finding.Name == "memory" {
			seen = (finding.Status == "ok") == byCgroup && (finding.Fix == "") == byCgroup
		}
	}
	if !seen {
		t.Errorf("doctor and run disagree on memory: %+v", report)
	}

	w.Check(os.Symlink(testenv.Binary, w.Dir+"/alias"))
	if profile := w.Do(w.Command(w.Dir+"/alias", "doctor", "--apparmor")).OK().Stdout; !strings.Contains(profile, `"`+testenv.Binary+`"`) {
		t.Errorf("the profile is not for the real path:\n%s", profile)
	}
}

// The limit is lowered in a user namespace of the test's own, and holds only there.
func TestRefusedNamespacesAreDiagnosed(t *testing.T) {
	testenv.Need(t, "unshare")
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("C", testenv.Binary)
	refuse := func(command string) testenv.Output {
		return w.Do(w.Command("unshare", "-Ur", "sh", "-c", "echo 0 > /proc/sys/user/max_user_namespaces; $C "+command))
	}
	const fix = "sysctl -w user.max_user_namespaces"
	if out := refuse("run -- echo started").Exits(125).Says(fix); out.Stdout != "" {
		t.Errorf("the program ran: %s", out)
	}
	if out := refuse("doctor").Exits(1); !strings.Contains(out.Stdout, fix) {
		t.Errorf("doctor lacks the fix: %s", out)
	}
}

func TestAnImporterNeedsNoSetUpAndIsNotInitialisedInside(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	// PID 1 has no environment and starts in the caller's folder, so a relative path would show a second initialisation.
	w.Write("initialised.log", "")
	w.Check(os.Chmod(w.Path("initialised.log"), 0o666))
	w.Do(w.Command(testenv.Program(t, "importer"))).Prints("cordon")
	if log := w.Read("initialised.log"); log != "initialised\n" {
		t.Errorf("the importer's start-up code wrote %q", log)
	}
}

func TestAFolderRenamedAndPutBackByCopyIsNoConflict(t *testing.T) {
	testenv.Need(t, "git")
	t.Parallel()
	w := testenv.New(t)
	w.Host("git init -q").OK()
	w.Shell("cp -r .git copy; mv .git old; mv copy .git", "--writes", "apply").OK()
}

func TestAMaskedValueInAFileNameIsHeld(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	out := w.Shell(`touch "log-$API_TOKEN" plain`, "--writes", "apply", "--env", "API_TOKEN=dummy-value-123").OK()
	if w.Exists("log-dummy-value-123") || !w.Exists("plain") || strings.Contains(out.Stderr, "dummy-value") {
		t.Errorf("%s", out)
	}
}
