//go:build linux

package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/recent"
	"github.com/cordon/cordon/internal/sandbox/plan"
)

// SystemFolders hold the host's programs and libraries.
var SystemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// etcShown is what programs need from /etc and what holds no secret. A name that ends in * is a prefix.
// Left out on purpose: profile, which resets PATH, and the settings of git, npm, pip and Maven, which can hold tokens.
var etcShown = []string{
	// Finding programs and libraries.
	"alternatives", "ld.so.cache", "ld-musl-*",
	// Facts about the system.
	"os-release", "debian_version", "alpine-release", "redhat-release", "localtime", "timezone",
	"protocols", "services", "mime.types", "inputrc", "fonts",
	// Public certificates. The folders beside them hold private keys.
	"ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates/extracted", "crypto-policies",
	"pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
	// Runtimes that the distribution points here from /usr.
	"java*", "maven/m2.conf", "maven/logging", "php", "R", "mono", "texmf", "ocaml", "lua",
}

// A small file is quicker to copy than to mount.
const largestCopied = 32 << 10

var lastSystem recent.Value[map[string]*item]

func (l *layout) addSystem() error {
	items, err := lastSystem.Get(l.box.oneOfMany, "", func() (map[string]*item, error) {
		system := &layout{items: map[string]*item{}}
		return system.items, system.readSystem()
	})
	for _, it := range items {
		own := *it
		l.put(&own)
	}
	return err
}

func (l *layout) readSystem() error {
	for _, dir := range SystemFolders {
		if err := l.addFromSystem(dir); err != nil {
			return err
		}
	}
	etc, err := os.Open("/etc")
	if err != nil {
		return err
	}
	defer etc.Close()
	present, err := etc.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, shown := range etcShown {
		top, _, _ := strings.Cut(shown, "/")
		prefix, isPrefix := strings.CutSuffix(top, "*")
		for _, name := range present {
			if name == top || isPrefix && strings.HasPrefix(name, prefix) {
				if err := l.addFromSystem("/etc/" + name + shown[len(top):]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addFromSystem shows a path that anyone on the host may read, if there is one.
// Only root can put a socket in these folders, so a plain bind serves, and is quicker than an overlay.
func (l *layout) addFromSystem(name string) error {
	info, err := os.Lstat(name)
	switch {
	case err != nil || info.Mode()&0o004 == 0:
		return nil //nolint:nilerr // each host has only some of them
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(name)
		l.put(node(plan.Link, name, 0, target))
		return err
	case info.Mode().IsRegular() && info.Size() <= largestCopied:
		content, err := os.ReadFile(name)
		l.put(node(plan.File, name, 0o644, string(content)))
		return err
	case info.Mode().IsRegular() || info.IsDir():
		l.put(&item{Entry: plan.Entry{Node: plan.Node{Kind: plan.Bind, Path: name}, IsFile: !info.IsDir()}, host: name, public: true})
	}
	return nil
}

var devices = []string{"null", "zero", "full", "random", "urandom", "tty"}

// addKernel adds /proc, /dev and the little of /sys that runtimes size their thread pools from.
func (l *layout) addKernel() error {
	l.put(node(plan.Proc, "/proc", 0, ""))
	l.put(node(plan.Pin, "/proc/sys", 0, ""))
	l.put(node(plan.Cover, "/proc/keys", 0o444, "")) // it lists the names of the caller's keys
	for _, device := range devices {
		shown := node(plan.Device, "/dev/"+device, 0, "")
		shown.host, shown.public, shown.IsFile = shown.Path, true, true
		l.put(shown)
	}
	l.put(node(plan.Pts, "/dev/pts", 0, ""))
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		l.put(node(plan.Link, "/dev/"+name, 0, target))
	}
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		l.put(scratch(dir, 0o1777))
	}
	return l.addFromSystem("/sys/devices/system/cpu")
}

// addNames says who and where the program is, without the host's other users and hosts.
func (l *layout) addNames(home string) {
	uid, gid, user := os.Geteuid(), os.Getegid(), UserName()
	if l.box.backEnd == GVisor {
		uid, gid = 0, 0
	}
	for name, content := range map[string]string{
		"passwd": fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n", user, uid, gid, home),
		"group":  fmt.Sprintf("%s:x:%d:\nnogroup:x:65534:\n", user, gid),
		"hosts":  "127.0.0.1 localhost " + plan.Hostname + "\n::1 localhost\n",

		"hostname":      plan.Hostname + "\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	} {
		l.put(node(plan.File, path.Join("/etc", name), 0o644, content))
	}
	l.put(node(plan.Link, "/etc/mtab", 0, "/proc/self/mounts"))
}

// UserName returns the caller's name. It does not ask the name service, which can take a network's time.
var UserName = sync.OnceValue(func() string {
	uid := strconv.Itoa(os.Geteuid())
	passwd, _ := os.ReadFile("/etc/passwd")
	for line := range strings.SplitSeq(string(passwd), "\n") {
		if fields := strings.SplitN(line, ":", 4); len(fields) == 4 && fields[2] == uid {
			return fields[0]
		}
	}
	if name := os.Getenv("USER"); name != "" && !strings.ContainsAny(name, ":\n") {
		return name
	}
	return "user"
})
