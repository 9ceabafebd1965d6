package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// runCommand gives the conversation on stdin only, so that no untrusted text is ever part of a command line.
func (c *Client) runCommand(ctx context.Context, request Request) (*Reply, *Error) {
	input, failure := c.commandInput(request)
	if failure != nil {
		return nil, failure
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stdout, stderr := &cappedBuffer{full: cancel}, &cappedBuffer{full: cancel}
	command := exec.CommandContext(ctx, "sh", "-c", c.config.Command)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(input), stdout, stderr
	command.WaitDelay = 5 * time.Second // a server that it started may hold the pipes for good
	killWithChildren(command)
	err := command.Run()
	switch {
	case stdout.over || stderr.over:
		return nil, tooLong()
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		lines := strings.Split(strings.TrimSpace(string(stderr.data)), "\n")
		return nil, &Error{Kind: Unavailable, Message: strings.TrimSuffix(fmt.Sprintf("its command failed: %v: %s", err, lines[len(lines)-1]), ": ")}
	case c.config.API != "":
		return c.decode(stdout.data)
	}
	return &Reply{Text: string(stdout.data), Stop: StopEnd}, nil
}

func (c *Client) commandInput(request Request) ([]byte, *Error) {
	if c.config.API != "" {
		return c.encode(request)
	}
	if len(request.Tools) > 0 {
		return nil, &Error{Kind: Rejected, Message: "a command that reads text cannot call tools; name the API whose JSON it speaks"}
	}
	var text bytes.Buffer
	if request.System != "" {
		text.WriteString(request.System + "\n\n")
	}
	for _, message := range request.Messages {
		if len(request.Messages) > 1 {
			fmt.Fprintf(&text, "## %s\n\n", message.Role)
		}
		text.WriteString(message.Text + "\n\n")
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
}

// cappedBuffer calls full when it is given more than MaxReplyBytes.
type cappedBuffer struct {
	data []byte
	over bool
	full func()
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > MaxReplyBytes {
		b.over = true
		b.full()
	} else {
		b.data = append(b.data, p...)
	}
	return len(p), nil
}
