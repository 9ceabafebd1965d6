//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/testenv"
)

// console is a terminal with a program on it, and a person's view of it.
type console struct {
	w       *testenv.World
	master  *os.File
	command *exec.Cmd
	mu      sync.Mutex
	unseen  string
}

func openConsole(t *testing.T, w *testenv.World, program string, args ...string) *console {
	w.Setenv("C", testenv.Binary)
	c := &console{w: w, command: w.Command(program, args...)}
	master, err := pty.StartWithSize(c.command, &pty.Winsize{Rows: 31, Cols: 117})
	w.Check(err)
	// Non-blocking, so that closing it interrupts the reader and hangs up at once.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	w.Check(err)
	w.Check(unix.SetNonblock(fd, true))
	master.Close()
	c.master = os.NewFile(uintptr(fd), "terminal")
	t.Cleanup(func() { c.master.Close(); _ = c.command.Wait() })
	go func() {
		buf := make([]byte, 4096)
		for {
			n, err := c.master.Read(buf)
			c.mu.Lock()
			c.unseen += string(buf[:n])
			c.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return c
}

func (c *console) press(keys string) *console {
	_, err := c.master.WriteString(keys)
	c.w.Check(err)
	return c
}

func (c *console) shows(text string) *console {
	c.w.T.Helper()
	var screen string
	if !comesTrue(func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, after, found := strings.Cut(c.unseen, text)
		if screen = c.unseen; found {
			c.unseen = after
		}
		return found
	}) {
		c.w.T.Fatalf("want %q on the terminal, got %q", text, screen)
	}
	return c
}

func TestTerminalSizeKeysAndRestoring(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("program", `#!/bin/sh
trap 'stty size' WINCH; trap 'echo trapped; stop=1' INT
tty; stty size; read line; echo "got $line"
until test "$stop"; do sleep 0.02; done; stty -echo raw; exit 3`)
	c := openConsole(t, w, "sh", "-c", `before=$(stty -g); $C run ./program; echo "status $?"; test "$before" = "$(stty -g)" && echo restored`)
	c.shows("/dev/pts/0").shows("31 117").press("typo\x7f\x7f\x7f\x7fwords\r").shows("got words")
	raw, err := c.master.SyscallConn()
	w.Check(err)
	w.Check(raw.Control(func(fd uintptr) {
		w.Check(unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 90}))
	}))
	c.shows("40 90").press("\x03").shows("trapped").shows("status 3").shows("restored")
}

func TestTerminalSuspendAndResume(t *testing.T) {
	testenv.Need(t, "bash")
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("PS1", "prompt>")
	w.Write("program", "#!/bin/sh\nkill -STOP $$; echo waiting; read line; echo \"got $line\"")
	c := openConsole(t, w, "bash", "--norc", "-i")
	for _, pipeline := range []string{"", " | cat"} {
		c.shows("prompt>").press("$C run ./program" + pipeline + "\r").shows("waiting").press("\x1a").shows("Stopped").shows("prompt>")
		c.press("echo $((6*7))\r").shows("42").shows("prompt>").press("fg\r").shows("./program").press("again\r").shows("got again")
	}
}

func TestTerminalHangUpEndsTheRun(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	c := openConsole(t, w, testenv.Binary, "run", "--report", w.Dir+"/r.json", "sh", "-c", "touch made; echo up; sleep 200").shows("up")
	w.Check(c.master.Close())
	_ = c.command.Wait()
	if report := w.Read(w.Dir + "/r.json"); c.command.ProcessState.ExitCode() != 129 || !strings.Contains(report, `"added": 1`) {
		t.Errorf("%v: %s", c.command.ProcessState, report)
	}
}

func TestTerminalWarnsBeforeALimit(t *testing.T) {
	t.Parallel()
	openConsole(t, testenv.New(t), testenv.Binary, "run", "--timeout", "5s", "sleep", "60").shows("close to its limit").shows("reached its limit")
}

func TestTheProgramCannotTypeIntoTheTerminal(t *testing.T) {
	testenv.Need(t, "python3")
	t.Parallel()
	w := testenv.New(t)
	// The kernel's own answer to a terminal that is not there is ENOTTY; the filter answers first.
	const attempt = `python3 -c 'import errno, fcntl, os, termios
try: fcntl.ioctl(os.open("/dev/null", os.O_RDONLY), termios.TIOCSTI, b"x")
except OSError as e: print(errno.errorcode[e.errno])'`
	w.Host(attempt).Prints("ENOTTY")
	w.Shell(attempt).Prints("EPERM")
	openConsole(t, w, "sh", "-c", `test "$(stat -Lc %d /dev/stdin)" != "$($C run -- stat -Lc %d /dev/stdin)" && echo its own`).shows("its own")
}

func TestTerminalGivesSingleKeysToAPager(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("pager", "#!/bin/sh\ncat; exec < /dev/tty; stty -icanon; echo more; echo key $(head -c 1)")
	openConsole(t, w, "sh", "-c", `before=$(stty -g); echo text | $C run ./pager; test "$before" = "$(stty -g)" && echo restored`).
		shows("text").shows("more").press("q").shows("key q").shows("restored")
}

func TestTerminalInterruptLeavesAShellLoop(t *testing.T) {
	testenv.Need(t, "bash")
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("PS1", "prompt>")
	openConsole(t, w, "bash", "--norc", "-i").shows("prompt>").
		press("for i in 1 2; do $C run -- sh -c 'echo $((6*7)); exec sleep 200'; done\r").shows("42").press("\x03").
		shows("prompt>").press("echo $i:$?\r").shows("1:130")
}

func TestTerminalIsRestoredAfterOverlappingRuns(t *testing.T) {
	t.Parallel()
	openConsole(t, testenv.New(t), "sh", "-c", `before=$(stty -g); stay="$C run --writes direct -- sh -c"
		$stay 'until test -e second; do sleep 0.02; done' < /dev/tty &
		until test "$before" != "$(stty -g)"; do sleep 0.02; done
		$stay 'touch second; sleep 2'; wait; test "$before" = "$(stty -g)" && echo restored`).shows("restored")
}

func TestAStalledTerminalDoesNotHoldUpALimit(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	marker := uniqueSleep()
	command := w.Command(testenv.Binary, "run", "--memory", "32M", "--writes", "direct", "sh", "-c",
		`yes & sleep 0.5; sleep `+marker+` & until test -e go; do sleep 0.02; done; a=$(head -c 100M /dev/zero | tr '\0' x); wait`)
	unread, err := pty.Start(command)
	w.Check(err)
	defer func() {
		unread.Close()
		_ = command.Wait() // ended by its limit or by the hang-up
	}()
	whileSleeping(t, marker, func() { w.Write("go", "") })
}

func TestAProgramThatWakesItselfWhileSuspendedIsEnded(t *testing.T) {
	testenv.Need(t, "bash", "cc")
	t.Parallel()
	w := testenv.New(t)
	w.Setenv("PS1", "prompt>")
	w.Write("wake.c", `#include <signal.h>
#include <stdio.h>
#include <time.h>
static void woken(int signal) {}
int main(void) {
	timer_t timer;
	signal(SIGCONT, woken);
	timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGCONT, .sigev_notify = SIGEV_SIGNAL}, &timer);
	timer_settime(timer, 0, &(struct itimerspec){{0, 500000000}, {3, 0}}, 0);
	puts("spinning");
	for (time_t end = time(0) + 60; time(0) < end;) {}
}`)
	w.Host("cc wake.c -o wake").OK()
	c := openConsole(t, w, "bash", "--norc", "-i").shows("prompt>").press("$C run ./wake\r").shows("spinning").press("\x1a").shows("Stopped")
	if !comesTrue(func() bool { return len(processesWith("./wake\x00")) == 1 }) { // Cordon itself
		t.Error("it runs on, unwatched")
	}
	c.press("fg; echo status $?\r").shows("status 137")
}
