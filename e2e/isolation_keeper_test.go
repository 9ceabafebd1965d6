//go:build linux

package e2e

import (
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestKeeperRefusesAProcThatHidesProcesses(t *testing.T) {
	testenv.Need(t, "unshare", "mount")
	w := onBackEnd(t, "landlock")
	with := func(hiding string) testenv.Output {
		const script = `mount -t proc -o "hidepid=$1" proc /proc; "$2" run true`
		return w.Do(w.Command("unshare", "-Urmp", "--kill-child", "sh", "-ec", script, "sh", hiding, testenv.Binary))
	}
	with("off").OK()
	with("ptraceable").Exits(125).Says("without hidepid")
}
