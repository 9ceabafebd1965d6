package library

import "sync"

const goDefaults = `
	archive/... bufio bytes cmp compress/... container/... context crypto crypto/aes crypto/cipher crypto/ecdsa
	crypto/ed25519 crypto/elliptic crypto/hmac crypto/md5 crypto/rand crypto/rsa crypto/sha1 crypto/sha256 crypto/sha3
	crypto/sha512 crypto/subtle embed encoding/... errors flag fmt go/ast go/format go/parser go/scanner go/token hash/...
	html/... image/... index/... io/... iter log log/slog maps math/... mime/... net/mail net/netip net/url os os/signal
	path/... reflect regexp/... runtime runtime/debug slices sort strconv strings sync/... testing/... text/... time/...
	unicode/... unique weak
	github.com/google/go-cmp/... github.com/stretchr/testify/...`

// Go returns the table for Go.
var Go = sync.OnceValue(func() *Library {
	l := newLibrary("builtin", goDefaults)
	l.effect(Delete, "os", "Remove RemoveAll")
	l.harmless("os", "OpenRoot")
	l.methods(Delete, "os.Root", "Remove RemoveAll", Method{After: "os.OpenRoot", Common: true})

	l.effect(Spawn, "os", "StartProcess FindProcess Process")
	l.effect(Spawn, "os/exec", "Command CommandContext Cmd")

	l.effect(Connect, "net", `Dial DialTimeout DialTCP DialUDP DialIP DialUnix Dialer Listen ListenPacket ListenTCP ListenUDP
		ListenMulticastUDP ListenIP ListenUnix ListenUnixgram ListenConfig Resolver DefaultResolver LookupAddr LookupCNAME
		LookupHost LookupIP LookupMX LookupNS LookupSRV LookupTXT ResolveIPAddr ResolveTCPAddr ResolveUDPAddr`)
	l.effect(Connect, "net/http", `Get Head Post PostForm Client DefaultClient Transport DefaultTransport Server
		ListenAndServe ListenAndServeTLS Serve ServeTLS`)
	l.effect(Connect, "net/http/httptest", "NewServer NewTLSServer NewUnstartedServer")
	l.effect(Connect, "crypto/tls", "Dial DialWithDialer Dialer Listen")
	l.effect(Connect, "database/sql", "Open OpenDB")
	l.whole(Connect, "net/rpc net/rpc/jsonrpc net/smtp net/http/httputil log/syslog")

	l.effect(Env, "os", "Getenv LookupEnv Environ ExpandEnv Setenv Unsetenv Clearenv")

	l.whole(Eval, "plugin")
	l.whole(Unknown, "C")
	l.effect(Unknown, "unsafe", "Pointer")

	for _, system := range []string{"syscall", "golang.org/x/sys/unix"} {
		l.effect(Delete, system, "Unlink Unlinkat Rmdir")
		l.effect(Spawn, system, "Exec ForkExec StartProcess Kill Tgkill")
		l.effect(Connect, system, "Socket Connect Bind Sendto")
		l.effect(Env, system, "Getenv Environ Setenv Unsetenv Clearenv")
		l.effect(Unknown, system, "Syscall Syscall6 RawSyscall RawSyscall6 AllThreadsSyscall AllThreadsSyscall6 SyscallNoError RawSyscallNoError")
	}
	return l
})
