//go:build linux

// Package filter holds the allowlist of system calls, and compiles it for seccomp.
package filter

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/recent"
)

type action uint32

const allow action = unix.SECCOMP_RET_ALLOW

func fail(errno unix.Errno) action { return unix.SECCOMP_RET_ERRNO | action(errno) }

// rule decides a call: the first check that matches, or else the fallback.
type rule struct {
	call      uint32
	checks    []check
	otherwise action
}

// check looks at the low 32 bits of an argument. The kernel reads no more of those that we check, so
// comparing all 64 would let a program through by setting a high bit.
type check struct {
	arg    int
	mask   uint32 // if set, the only bits that count
	anyBit uint32
	oneOf  []uint32
	negate bool // match when the argument is none of oneOf
	then   action
}

// Offsets in the kernel's struct seccomp_data, on a little-endian machine.
const (
	numberOffset       = 0
	architectureOffset = 4
	argumentsOffset    = 16
)

// Compile returns the filter as the kernel reads it.
func Compile(o Options) (string, error) {
	return last.Get(o.Host == nil, fmt.Sprint(o), func() (string, error) { return compile(o) })
}

var last recent.Value[string]

func compile(o Options) (string, error) {
	raw, err := bpf.Assemble(program(rules(o)))
	if err != nil {
		return "", fmt.Errorf("assemble the system call filter: %w", err)
	}
	encoded := make([]byte, 0, len(raw)*unix.SizeofSockFilter)
	for _, instruction := range raw {
		encoded = append(binary.NativeEndian.AppendUint16(encoded, instruction.Op), instruction.Jt, instruction.Jf)
		encoded = binary.NativeEndian.AppendUint32(encoded, instruction.K)
	}
	return string(encoded), nil
}

func program(rules []rule) []bpf.Instruction {
	return append([]bpf.Instruction{
		// Another architecture's calls have other numbers. x32 shares ours, and falls past the last span.
		bpf.LoadAbsolute{Off: architectureOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: architecture, SkipTrue: 1},
		bpf.RetConstant{Val: uint32(fail(unix.ENOSYS))},
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
	}, search(spans(rules))...)
}

// spans joins neighbouring calls that are treated alike. Each rule returned holds from its call up to
// the next one's. A short program is quicker to install, and that is paid at every start.
func spans(rules []rule) []rule {
	var last uint32
	for _, r := range rules {
		last = max(last, r.call)
	}
	table := make([]rule, last+2)
	for call := range table {
		table[call] = rule{call: uint32(call), otherwise: fail(unix.ENOSYS)}
	}
	for _, r := range rules {
		table[r.call] = r
	}
	joined := table[:1]
	for _, r := range table[1:] {
		if previous := joined[len(joined)-1]; len(previous.checks)+len(r.checks) > 0 || previous.otherwise != r.otherwise {
			joined = append(joined, r)
		}
	}
	return joined
}

// search finds the span of the loaded call number by halving.
func search(spans []rule) []bpf.Instruction {
	if len(spans) == 1 {
		return decide(spans[0])
	}
	middle := len(spans) / 2
	below, above := search(spans[:middle]), search(spans[middle:])
	test := bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: spans[middle].call}
	var code []bpf.Instruction
	if len(below) <= 0xff {
		test.SkipTrue = uint8(len(below))
		code = append(code, test)
	} else {
		test.SkipFalse = 1
		code = append(code, test, bpf.Jump{Skip: uint32(len(below))})
	}
	return append(append(code, below...), above...)
}

func decide(r rule) []bpf.Instruction {
	var code []bpf.Instruction
	for _, c := range r.checks {
		code = append(code, bpf.LoadAbsolute{Off: argumentsOffset + 8*uint32(c.arg), Size: 4})
		if c.mask != 0 {
			code = append(code, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.mask})
		}
		if c.anyBit != 0 {
			code = append(code, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: c.anyBit, SkipFalse: 1})
		}
		for i, value := range c.oneOf {
			test := bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(c.oneOf) - 1 - i)}
			if c.negate {
				test.SkipTrue++
			} else if test.SkipTrue == 0 {
				test.SkipFalse = 1
			}
			code = append(code, test)
		}
		code = append(code, bpf.RetConstant{Val: uint32(c.then)})
	}
	return append(code, bpf.RetConstant{Val: uint32(r.otherwise)})
}
