package filter

import "golang.org/x/sys/unix"

const architecture = unix.AUDIT_ARCH_AARCH64

// arm64 has none of the older forms of calls.
var (
	allowedHere, oldChowns []uint32
	oldModeCalls           []modeCall
)

var oldTimeCalls []uint32

var oldOpens []modeCall
