package opinion

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/escape"
)

// asking keeps runs that start together from sharing one answer.
var asking sync.Mutex

// askPerson uses the controlling terminal and never standard input, which belongs to the program and may be a model's.
func askPerson(ctx context.Context, q Question) (answer, error) {
	asking.Lock()
	defer asking.Unlock()
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return answer{}, errors.New("there is no terminal")
	}
	defer terminal.Close()
	defer context.AfterFunc(ctx, func() { terminal.Close() })()
	// What was typed before the question is no answer to it. A program's output can make a terminal type.
	raw, err := terminal.SyscallConn()
	if err == nil {
		var flushErr error
		err = raw.Control(func(fd uintptr) { flushErr = unix.IoctlSetInt(int(fd), unix.TCFLSH, unix.TCIFLUSH) })
		err = errors.Join(err, flushErr)
	}
	if err != nil {
		return answer{}, fmt.Errorf("clear the terminal's input: %w", err)
	}
	describe(terminal, q)
	for input := bufio.NewReader(terminal); ; {
		fmt.Fprint(terminal, "Run it? [y]es, [n]o, [s]how the code: ")
		line, err := input.ReadString('\n')
		if err != nil {
			return answer{}, errors.New("the terminal's input ended")
		}
		switch word, reason, _ := strings.Cut(strings.TrimSpace(line), " "); strings.ToLower(word) {
		case "y", "yes":
			return answer{Verdict: verdict.Allow}, nil
		case "n", "no":
			return answer{Verdict: verdict.Refuse, Reason: reason}, nil
		case "s", "show":
			for _, file := range q.Files {
				fmt.Fprintf(terminal, "--- %s\n", escape.Name(file.Path))
				for line := range strings.Lines(file.Content) {
					fmt.Fprintf(terminal, "| %s\n", escape.Line(strings.TrimSuffix(line, "\n")))
				}
			}
		}
	}
}

func describe(to io.Writer, q Question) {
	for _, command := range q.Refused {
		fmt.Fprintf(to, "cordon: refused earlier in this stage: %s\n", escape.Line(command))
	}
	for _, finding := range q.Findings {
		fmt.Fprintf(to, "cordon: a check would refuse: %s\n", escape.Line(finding.String()))
	}
	for _, file := range q.Files {
		fmt.Fprintf(to, "cordon: it names %s (%d lines)\n", escape.Name(file.Path), strings.Count(file.Content, "\n"))
	}
	var words []string
	for _, arg := range q.Args {
		words = append(words, escape.Name(arg))
	}
	fmt.Fprintf(to, "cordon: about to run, in %s: %s\n", escape.Name(q.Dir), strings.Join(words, " "))
}

// endWithChildren has a time-out kill all that a command started.
func endWithChildren(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
