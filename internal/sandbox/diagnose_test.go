//go:build linux

package sandbox

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/plan"
)

func TestEachHostGetsItsOwnFix(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"user.max_net_namespaces=":           {"/proc/sys/user/max_net_namespaces": "0"},
		"kernel.unprivileged_userns_clone=1": {"/proc/sys/kernel/unprivileged_userns_clone": "0"},
		"doctor --apparmor '/opt/it'\\''s'":  {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"},
		"a seccomp filter": {
			"/proc/self/status": "Name:\tcordon\nSeccomp:\t2", "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1",
		},
	} {
		host := hostFacts{executable: "/opt/it's", read: func(path string) string { return files[path] }}
		if fix := host.namespaceFix(); !strings.Contains(fix, want) {
			t.Errorf("want %q in %q", want, fix)
		}
	}
	for step, want := range map[string]string{
		plan.LandlockStep: "--no-landlock", plan.OverlayStep + "/w": "--copy", plan.MountStep + "proc": "systempaths=unconfined",
	} {
		if err := explainStep(step, unix.EPERM); !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %q", want, err)
		}
	}
}

func TestThePackageShipsTheSameProfile(t *testing.T) {
	shipped, err := os.ReadFile("../../release/apparmor")
	if os.IsPermission(err) {
		t.Skip("this user cannot read the checkout")
	}
	if want, _ := AppArmorProfile("/usr/bin/cordon"); string(shipped) != want {
		t.Errorf("release/apparmor should be:\n%s", want)
	}
}

func TestAppArmorProfile(t *testing.T) {
	for _, path := range []string{"/opt/*/cordon", `/a"b`, "/a\nb"} {
		if _, err := AppArmorProfile(path); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
	profile, err := AppArmorProfile("/opt/my tools/cordon")
	if err != nil || !strings.Contains(profile, `"/opt/my tools/cordon" flags=(unconfined)`) || !strings.Contains(profile, "userns,") {
		t.Errorf("%v: %s", err, profile)
	}
}
