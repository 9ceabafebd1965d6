package kernel

import "syscall"

// ClearArgumentBits changes the third or fourth argument of the call that a traced thread is stopped in.
func ClearArgumentBits(pid int, position uint, bits uint64) {
	var registers syscall.PtraceRegs
	if syscall.PtraceGetRegs(pid, &registers) != nil {
		return
	}
	if position == 2 {
		registers.Rdx &^= bits
	} else {
		registers.R10 &^= bits
	}
	_ = syscall.PtraceSetRegs(pid, &registers) // the thread may have been killed
}
