//go:build linux

package filter

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// plainReading is what the rules say, without the compiler.
func plainReading(rules []rule, call uint32, args [6]uint64) action {
	for _, r := range slices.Backward(rules) {
		if r.call != call {
			continue
		}
		for _, c := range r.checks {
			value := uint32(args[c.arg]) & cmp.Or(c.mask, 1<<32-1)
			if value&c.anyBit != 0 || c.oneOf != nil && slices.Contains(c.oneOf, value) != c.negate {
				return c.then
			}
		}
		return r.otherwise
	}
	return fail(unix.ENOSYS)
}

func machine(t *testing.T, o Options) func(arch, call uint32, args [6]uint64) action {
	t.Helper()
	vm, err := bpf.NewVM(program(rules(o)))
	if err != nil {
		t.Fatal(err)
	}
	return func(arch, call uint32, args [6]uint64) action {
		// The library's machine reads words big-endian, as for a packet.
		var data []byte
		for _, word := range []uint32{call, arch, 0, 0} {
			data = binary.BigEndian.AppendUint32(data, word)
		}
		for _, arg := range args {
			data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, uint32(arg)), uint32(arg>>32))
		}
		result, err := vm.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return action(result)
	}
}

func TestCompiledFilterMatchesItsRules(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for bits := range 16 {
		o := Options{FakeChown: bits&1 != 0, PinCPUs: bits&2 != 0, NoSetID: bits&4 != 0, WatchLookups: bits&8 != 0, WatchExecs: bits&1 != 0, NoMemoryFiles: bits&2 != 0}
		if o.Runsc = bits == 5; bits%7 == 0 {
			o.Host = &Host{Keeper: 99, Pass: [2]uint32{7, 8}, UnixSockets: bits == 7}
		}
		all, run := rules(o), machine(t, o)
		for call := range uint32(520) {
			values, tries := []uint32{0, 1, 99}, 1
			for _, r := range all {
				for _, c := range r.checks {
					if r.call == call {
						values, tries = append(append(values, c.anyBit), c.oneOf...), 300
					}
				}
			}
			for range tries {
				var args [6]uint64
				for i := range args {
					args[i] = uint64(values[random.IntN(len(values))]) | random.Uint64()<<32
				}
				if got, want := run(architecture, call, args), plainReading(all, call, args); got != want {
					t.Fatalf("%+v: call %d %x: got %x, want %x", o, call, args, got, want)
				}
			}
		}
	}
}

func TestDecisions(t *testing.T) {
	run := machine(t, Options{})
	for name, c := range map[string]struct {
		arch, call uint32
		args       [6]uint64
		want       action
	}{
		"read":                    {architecture, unix.SYS_READ, [6]uint64{}, allow},
		"TCP":                     {architecture, unix.SYS_SOCKET, [6]uint64{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_TCP}, allow},
		"another architecture":    {unix.AUDIT_ARCH_I386, unix.SYS_READ, [6]uint64{}, fail(unix.ENOSYS)},
		"x32":                     {architecture, 0x40000000 | unix.SYS_READ, [6]uint64{}, fail(unix.ENOSYS)},
		"io_uring":                {architecture, unix.SYS_IO_URING_SETUP, [6]uint64{}, fail(unix.ENOSYS)},
		"clone3":                  {architecture, unix.SYS_CLONE3, [6]uint64{}, fail(unix.ENOSYS)},
		"keyring":                 {architecture, unix.SYS_KEYCTL, [6]uint64{}, fail(unix.ENOSYS)},
		"user namespace":          {architecture, unix.SYS_UNSHARE, [6]uint64{unix.CLONE_NEWUSER}, fail(unix.EPERM)},
		"TIOCSTI with a high bit": {architecture, unix.SYS_IOCTL, [6]uint64{0, 1<<32 | unix.TIOCSTI}, fail(unix.EPERM)},
		"vsock":                   {architecture, unix.SYS_SOCKET, [6]uint64{unix.AF_VSOCK}, fail(unix.EAFNOSUPPORT)},
		"Multipath TCP":           {architecture, unix.SYS_SOCKET, [6]uint64{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP}, fail(unix.EPROTONOSUPPORT)},
		"space past the end":      {architecture, unix.SYS_FALLOCATE, [6]uint64{3, unix.FALLOC_FL_KEEP_SIZE}, fail(unix.EOPNOTSUPP)},
	} {
		if got := run(c.arch, c.call, c.args); got != c.want {
			t.Errorf("%s: got %x, want %x", name, got, c.want)
		}
	}
}

func TestDecisionsWithoutNamespaces(t *testing.T) {
	const makeSubvolume, makeSnapshot, removeKey, setDelegation, setHint = 0x5000940e, 0x50009417, 0xc0406618, 1040, 1036
	host := Host{Keeper: 99, Pass: [2]uint32{7, 8}}
	confined, usual := machine(t, Options{Host: &host}), machine(t, Options{})
	for name, c := range map[string]struct {
		call uint32
		args [6]uint64
		want action
	}{
		"a subvolume":        {unix.SYS_IOCTL, [6]uint64{3, makeSubvolume}, fail(unix.ENOTTY)},
		"a snapshot":         {unix.SYS_IOCTL, [6]uint64{3, makeSnapshot}, fail(unix.ENOTTY)},
		"an encryption key":  {unix.SYS_IOCTL, [6]uint64{3, removeKey}, fail(unix.ENOTTY)},
		"a file's flags":     {unix.SYS_IOCTL, [6]uint64{3, unix.FS_IOC_SETFLAGS}, fail(unix.ENOTTY)},
		"FIOASYNC":           {unix.SYS_IOCTL, [6]uint64{0, signalOnInput}, fail(unix.EPERM)},
		"terminal settings":  {unix.SYS_IOCTL, [6]uint64{0, unix.TCSETS2}, allow},
		"a clone of a file":  {unix.SYS_IOCTL, [6]uint64{3, unix.FICLONE}, allow},
		"O_ASYNC":            {unix.SYS_FCNTL, [6]uint64{0, unix.F_SETFL, unix.O_ASYNC}, fail(unix.EPERM)},
		"O_NONBLOCK":         {unix.SYS_FCNTL, [6]uint64{0, unix.F_SETFL, unix.O_NONBLOCK}, allow},
		"a delegation":       {unix.SYS_FCNTL, [6]uint64{3, setDelegation}, fail(unix.EPERM)},
		"a file's hint":      {unix.SYS_FCNTL, [6]uint64{3, setHint}, fail(unix.EPERM)},
		"an attribute":       {unix.SYS_GETXATTR, [6]uint64{}, fail(unix.ENOTSUP)},
		"a socket's name":    {unix.SYS_BIND, [6]uint64{}, fail(unix.EACCES)},
		"a second listener":  {unix.SYS_SECCOMP, [6]uint64{unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER}, fail(unix.EBUSY)},
		"a filter of theirs": {unix.SYS_SECCOMP, [6]uint64{unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC}, allow},
	} {
		if got, control := confined(architecture, c.call, c.args), usual(architecture, c.call, c.args); got != c.want || control != allow {
			t.Errorf("%s: got %x, want %x; with namespaces %x", name, got, c.want, control)
		}
	}
}
