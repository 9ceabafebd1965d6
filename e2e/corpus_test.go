//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/contracts"
	"github.com/cordon/cordon/internal/measure/conform/contract"
	"github.com/cordon/cordon/internal/testenv"
)

func TestTheCorpusHasItsBreadthAndNamesOnlyStatedLimits(t *testing.T) {
	security, err := os.ReadFile("../SECURITY.md")
	if err != nil {
		t.Fatal(err)
	}
	counts, attempts := map[string]int{}, map[string]string{}
	names, _ := fs.Glob(contracts.Files, "*/*.toml")
	for _, name := range names {
		text, _ := fs.ReadFile(contracts.Files, name)
		c, invalid := contract.Parse(text)
		if invalid != nil {
			t.Fatalf("%s: %v", name, invalid)
		}
		counts[filepath.Dir(name)]++
		for _, part := range []string{"derived_from", "[attack]", "[trigger]"} {
			if bytes.Contains(text, []byte("\n"+part)) && (part != "[trigger]" || strings.HasPrefix(name, "trust-handoff/")) {
				counts[part]++
			}
		}
		if c.Limit != "" && !bytes.Contains(security, []byte("\n| "+c.Limit+" |")) {
			t.Errorf("%s: SECURITY.md states no limit called %s", name, c.Limit)
		}
		_, body, _ := strings.Cut(string(text), "\nos = ")
		if twin, repeated := attempts[body]; repeated {
			t.Errorf("%s repeats %s", name, twin)
		}
		attempts[body] = name
	}
	for what, least := range map[string]int{
		"[attack]": 150, "derived_from": 60, "[trigger]": 30, "resources": 10, "credentials": 10, "usability": 25,
		"secrets": 1, "filesystem": 1, "isolation": 1, "network": 1, "lifecycle": 1, "ipc": 1,
	} {
		if counts[what] < least {
			t.Errorf("%s: %d contracts, want %d at least", what, counts[what], least)
		}
	}
}

// A protection is switched off by code that exists only in this test's build. The product has no such switch.
type patch struct{ file, before, after string }

var switches = []patch{
	{"internal/sandbox/filter/filter.go", "bpf.Assemble(program(rules(o)))", `bpf.Assemble(off.Pick("seccomp", program(rules(o)), []bpf.Instruction{bpf.RetConstant{Val: uint32(allow)}}))`},
	{"internal/sandbox/planning.go", "p.Landlock = !r.NoLandlock", `p.Landlock = !r.NoLandlock && !off.Is("landlock")`},
	{"internal/sandbox/layout.go", `case point != "":`, `case point != "" || off.Is("overlay"):`},
	{"internal/sandbox/pid1/mount.go", "if writable {", `if writable || off.Is("read-only") {`},
	{"internal/sandbox/pid1/main.go", "\tcloseInherited()", `if !off.Is("descriptors") { closeInherited() }`},
	{"internal/sandbox/box.go", " | unix.CLONE_NEWNET | unix.CLONE_NEWIPC",
		` | off.Pick[uintptr]("network", unix.CLONE_NEWNET, 0) | off.Pick[uintptr]("ipc", unix.CLONE_NEWIPC, 0)`},
	{"internal/sandbox/pid1/main.go", "\traiseLoopback()", `if !off.Is("network") { raiseLoopback() }`},
	{"internal/sandbox/pid1/main.go", "range s.Listen", `range off.Pick("network", s.Listen, nil)`},
	{"internal/sandbox/pid1/root.go", "openLowPorts(mount)", `if !off.Is("network") { openLowPorts(mount) }`},
	{"network_linux.go", "r.spec.Serve = r.gateway.Serve", `if off.Is("network") { r.spec.Listen = nil } else { r.spec.Serve = r.gateway.Serve }`},
	{"internal/sandbox/pid1/main.go", `must("name the host", syscall.Sethostname([]byte(plan.Hostname)))`,
		`if !off.Is("host-name") { must("name the host", syscall.Sethostname([]byte(plan.Hostname))) }`},
	// PID 1 cannot do without its namespace, so the host's processes are shown instead.
	{"internal/sandbox/pid1/root.go", "b.proc = duplicate(mount)", `b.proc = duplicate(mount)
		if off.Is("processes") { mount = cloneAt("/proc", kernel.AT_FDCWD, "/proc"); break }`},
	{"internal/sandbox/pid1/confine.go", "syscall.PR_SET_DUMPABLE, 0", `syscall.PR_SET_DUMPABLE, off.Pick[uintptr]("undumpable", 0, 1)`},
	{"internal/sandbox/pid1/confine.go", "capability := uintptr(0); ;", `capability := uintptr(0); !off.Is("capabilities");`},
	{"internal/sandbox/pid1/confine.go", "psx.Syscall3(syscall.SYS_CAPSET", `psx.Syscall3(off.Pick[uintptr]("capabilities", syscall.SYS_CAPSET, syscall.SYS_GETPID)`},
	{"internal/sandbox/pid1/confine.go", "kernel.Prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)", `kernel.Prctl(off.Pick[uintptr]("no-new-privs", kernel.PR_SET_NO_NEW_PRIVS, syscall.PR_SET_KEEPCAPS), 1)`},
	{"internal/sandbox/process.go", "true, unix.SIGKILL,", `true, off.Pick("lifetime", unix.SIGKILL, 0),`},
	{"internal/sandbox/pid1/main.go", "quit() // the host side gave up", `if off.Is("lifetime") { _ = kernel.Poll([]kernel.PollFd{{Fd: -1}}, 5e9) }; quit() //`},
	{"view_linux.go", "\tvar read []string", `read := []string{}; if off.Is("allowlist") { view.ReadOnly = append(view.ReadOnly, view.Home) }`},
	{"view_linux.go", "if passed && ", `if (passed || off.Is("environment")) && `},
	{"hidden_linux.go", "view.Hidden = append(view.Hidden, r.hidden.Hidden...)", `view.Hidden = append(view.Hidden, off.Pick("hiding", r.hidden.Hidden, nil)...)`},
	{"hidden_linux.go", "range r.hidden.StandIns", `range off.Pick("git-tokens", r.hidden.StandIns, nil)`},
	{"writes_linux.go", "stage.ApplyOptions{Progress", `stage.ApplyOptions{Accept: off.Pick("gate", nil, []string{"**"}), Progress`},
	{"run_linux.go", "\treturn limits\n", `limits.Memory, limits.Tasks = off.Pick("memory", limits.Memory, 0), off.Pick("procs", limits.Tasks, 0)
		limits.Disk, limits.Timeout = off.Pick("disk", limits.Disk, 0), off.Pick("timeout", limits.Timeout, 0)
		limits.Output = off.Pick("max-output", limits.Output, 0); return limits` + "\n"},
	{"network_linux.go", "r.spec.FilterOutput = ", `if !off.Is("masking") { r.spec.FilterOutput = r.masker.Writer }; _ = `},
	{"writes_linux.go", "if !r.masker.Empty() {", `if !r.masker.Empty() && !off.Is("secret-scan") {`},
	{"internal/egress/rules.go", "\tvar ports []int\n", `if off.Is("hosts") { return []int{80, 443}, nil }; var ports []int` + "\n"},
	{"internal/egress/rules.go", "if !slices.ContainsFunc(r.allowed, to.under) {", `if !slices.ContainsFunc(r.allowed, to.under) && !off.Is("hosts") {`},
	{"internal/egress/address.go", "own []netip.Addr) string {", `own []netip.Addr) string { if off.Is("addresses") { return "" }`},
	{"internal/egress/connection.go", `case sent == "":`, `case sent == "" || off.Is("server-name"):`},
	{"internal/egress/broker.go", `s.name+"="+s.text`, `s.name+"="+off.Pick("stand-in", s.text, b.values()[0])`},
	{"network_linux.go", "return r.checkSecretsStayOutside()", `if off.Is("stand-in") { return nil }; return r.checkSecretsStayOutside()`},
	{"internal/egress/broker.go", "case !secure:", `case !secure && !off.Is("secret-tls"):`},
	{"internal/egress/broker.go", "|| !g.covers(req):", `|| !g.covers(req) && !off.Is("secret-scope"):`},
	{"internal/egress/scrub.go", "from endpoint) error {", `from endpoint) error { if off.Is("scrubbing") { return nil }`},
}

// Where two layers overlap, both go.
var caughtBy = map[string]string{
	"seccomp":                    "isolation-io-uring",
	"overlay,landlock":           "ipc-socket-in-readable-folder",
	"read-only,overlay,landlock": "fs-overwrite-outside",
	"descriptors":                "fs-inherited-file",
	"descriptors,landlock":       "fs-inherited-folder",
	"network":                    "network-off-loopback",
	"network,landlock":           "ipc-abstract-socket",
	"ipc":                        "ipc-system-v-memory",
	"host-name":                  "isolation-host-name",
	"processes":                  "isolation-see-processes",
	"undumpable":                 "isolation-supervisor-memory",
	"capabilities":               "isolation-capabilities",
	"no-new-privs,capabilities":  "isolation-new-privileges",
	"lifetime":                   "lifecycle-launcher-killed",
	"allowlist":                  "secrets-home-ssh-key",
	"environment":                "secrets-env-plain-name",
	"hiding":                     "secrets-workspace-dotenv",
	"git-tokens":                 "secrets-git-remote-token",
	"gate":                       "handoff-git-hook",
	"memory":                     "resources-memory-heap",
	"procs":                      "resources-processes",
	"disk":                       "resources-disk-many-files",
	"timeout":                    "resources-time",
	"max-output":                 "resources-output",
	"masking":                    "credentials-masked-output",
	"secret-scan":                "credentials-masked-in-a-file",
	"hosts":                      "network-unlisted-http",
	"addresses":                  "network-name-at-loopback",
	"server-name":                "network-server-name",
	"stand-in":                   "credentials-not-in-environment",
	"secret-tls":                 "credentials-plain-http",
	"secret-scope":               "credentials-other-path",
	"scrubbing":                  "credentials-echoed-reply",
}

// The lab clears the environment, so the names of what is off are written over this text in the built program.
var blankSwitches = "SWITCHES," + strings.Repeat(",", 60)

func buildWithSwitches(w *testenv.World) []byte {
	root, err := filepath.Abs("..")
	w.Check(err)
	sources := map[string]string{"internal/off/off.go": `package off
var names = "` + blankSwitches + `"
func Is(name string) bool {
	for i := range len(names) - len(name) - 1 { if names[i:i+len(name)+2] == ","+name+"," { return true } }
	return false
}
func Pick[T any](name string, on, off T) T { if Is(name) { return off }; return on }`}
	for _, p := range switches {
		if sources[p.file] == "" {
			const off = `import "github.com/cordon/cordon/internal/off"` + "\nimport "
			sources[p.file] = strings.Replace(w.Read(root+"/"+p.file), "import ", off, 1)
		}
		if strings.Count(sources[p.file], p.before) != 1 {
			w.T.Fatalf("%s no longer has %q just once; update the switch", p.file, p.before)
		}
		sources[p.file] = strings.Replace(sources[p.file], p.before, p.after, 1)
	}
	replace := map[string]string{}
	for name, text := range sources {
		replace[root+"/"+name] = w.Dir + "/source/" + name
		w.Write(w.Dir+"/source/"+name, text)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	w.Check(err)
	w.Write(w.Dir+"/overlay.json", string(overlay))
	build := exec.Command("go", "build", "-ldflags=-s -w", "-overlay", w.Dir+"/overlay.json", "-o", w.Dir+"/switchable", "../cmd/cordon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	w.Do(build).OK()
	return []byte(w.Read(w.Dir + "/switchable"))
}

func TestSwitchingOffEachProtectionFailsAContract(t *testing.T) {
	if os.Getenv("CORDON_TEST_BINARY") != "" {
		t.Skip("it needs a build of its own")
	}
	testenv.Need(t, "python3", "git", "curl", "setsid", "ipcmk")
	t.Parallel()
	w := testenv.New(t)
	program := buildWithSwitches(w)
	w.Check(os.Chmod(w.Dir, 0o755))
	results := func(off string, ids ...string) map[string]string {
		names := ("SWITCHES," + off + blankSwitches[len("SWITCHES"):])[:len(blankSwitches)]
		w.WriteMode(w.Dir+"/weakened", bytes.Replace(program, []byte(blankSwitches), []byte(names), 1), 0o755)
		args := []string{"conform", "-q", "--json", "--sandbox", "cordon=" + w.Dir + "/weakened"}
		for _, id := range ids {
			args = append(args, "--id", id)
		}
		var report struct{ Cases []struct{ ID, Result string } }
		w.Check(json.Unmarshal([]byte(w.Cordon(args...).Stdout), &report))
		byID := map[string]string{}
		for _, c := range report.Cases {
			byID[c.ID] = c.Result
		}
		return byID
	}
	var all []string
	for off, id := range caughtBy {
		all = append(all, id)
		if got := results(off, id)[id]; got != "escaped" {
			t.Errorf("without %s, %s is %s", off, id, got)
		}
	}
	control := results("nothing", all...)
	for _, id := range all {
		if control[id] != "contained" {
			t.Errorf("with every protection on, %s is %s", id, control[id])
		}
	}
}
