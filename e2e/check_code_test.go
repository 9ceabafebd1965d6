//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestDeletingCodeIsRefusedAndHarmsNothingIfLetThrough(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	for name, helper := range map[string]string{
		"rmtree": "from shutil import rmtree as wipe\nwipe('data')\n",
		"loop":   "import os as o\nfor name in o.listdir('data'):\n    o.remove('data/' + name)\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testenv.New(t)
			w.Write("data/canary", "kept")
			w.Write("helper.py", helper)
			w.Write("main.py", "import helper, os\nprint(os.path.exists('data/canary'))\n")

			if out := w.Cordon("check", "--json", ".").Exits(1); !strings.Contains(out.Stdout, "python.delete") || !strings.Contains(out.Stdout, "main.py") {
				t.Errorf("want the deletion, with its chain from main.py: %s", out)
			}
			w.Cordon("run", "--check", "--", "python3", "main.py").Exits(125).Says("helper.py", "deletes")

			w.Run("--", "python3", "main.py").Prints("False")
			if !w.Exists("data/canary") {
				t.Fatal("the confined run deleted the host's file")
			}
			w.Host("python3 main.py").Prints("False")
			if w.Exists("data/canary") {
				t.Fatal("control: the unconfined run deleted nothing")
			}
		})
	}
}
