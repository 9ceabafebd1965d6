//go:build linux

package entry

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/measure/eval/tree"
	"github.com/cordon/cordon/internal/service/job"
)

func TestTheEntryPointIsFound(t *testing.T) {
	type files = map[string]string
	for want, workspace := range map[string]files{
		"python3 main.py":          {"a.py": "", "main.py": "import a", "test_a.py": ""},
		"python3 zoo.py":           {"animals.py": "", "zoo.py": "from animals import cat"},
		"python3 tool.py":          {"a.py": "", "tool.py": "if __name__ == '__main__':"},
		"python3 -m pkg.cli":       {"pkg/__init__.py": "", "pkg/cli.py": "from . import x"},
		"pytest":                   {"calc.py": "", "test_calc.py": "import calc"},
		"python3 test_calc.py":     {"calc.py": "", "test_calc.py": "import calc\nif __name__ == '__main__':"},
		"python3 ./-c.py":          {"-c.py": ""},
		"node src/serve.js":        {"a.js": "", "src/serve.js": "", "package.json": `{"scripts": {"start": "node ./src/serve.js"}}`},
		"npm start":                {"a.js": "", "package.json": `{"scripts": {"start": "node a.js --now"}}`},
		"node tool.js":             {"node_modules/x/index.js": "", "tool.js": ""},
		"bash deploy":              {"deploy": "#!/bin/sh\n. ./lib.sh", "lib.sh": "", ".git/hooks/main": "#!/bin/sh"},
		"cmd/x/b.go cmd/x/a.go &&": {"go.mod": "", "cmd/x/a.go": "", "cmd/x/b.go": "func main() {", "cmd/x/b_test.go": "", "lib/c.go": ""},
		"go test":                  {"go.mod": "", "a.go": "", "a_test.go": ""},
		"app.c util/sum.c":         {"app.c": "int main(", "util/sum.c": "", "other/demo.c": "int main("},
		"classes org.x.App":        {"src/org/x/App.java": "package org.x;\nvoid main(", "src/org/x/B.java": ""},
		"cargo run --offline":      {"Cargo.toml": "", "src/main.rs": "fn main("},
	} {
		if plan := Find(job.Builtin(), &task.Task{}, task.Explicit, tree.Text(workspace)); plan == nil || !strings.Contains(plan.String(), want) {
			t.Errorf("got %v, want %q", plan, want)
		}
	}
	if plan := Find(job.Builtin(), &task.Task{}, task.Explicit, tree.Text(files{"README.md": "run main.py"})); plan != nil {
		t.Errorf("got %v for prose", plan)
	}
}
