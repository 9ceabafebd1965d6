//go:build linux

package proctree

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// A process chooses its name, and could pass for another's child if that were read as fields.
func FuzzParseStatus(f *testing.F) {
	for _, name := range []string{"sh", "", ") Z 1 1 (", "a\n) R 7", "))"} {
		f.Add(name, uint32(41), uint32(42), uint16(3))
	}
	f.Fuzz(func(t *testing.T, name string, parent, group uint32, threads uint16) {
		if _, ok := parseStatus([]byte(name)); ok && !strings.Contains(name, ")") {
			t.Errorf("%q was taken for a status", name)
		}
		stat := fmt.Appendf(nil, "7 (%s) S %d %d%s %d 0 12345\n", name, parent, group, strings.Repeat(" -1", 14), threads)
		if got, ok := parseStatus(stat); !ok || got != (Status{'S', int(parent), int(group), int(threads), 12345}) {
			t.Errorf("%q: got %+v, %v", stat, got, ok)
		}
	})
}

func TestStatusOfThisProcess(t *testing.T) {
	got, ok := StatusOf(os.Getpid())
	if !ok || got.Parent != os.Getppid() || got.Group != syscall.Getpgrp() || got.Threads < 2 {
		t.Errorf("got %+v, %v", got, ok)
	}
	if !IsBelow(os.Getpid(), os.Getppid()) || IsBelow(os.Getppid(), os.Getpid()) || IsBelow(os.Getpid(), os.Getpid()) {
		t.Error("only a descendant is below a process")
	}
}
