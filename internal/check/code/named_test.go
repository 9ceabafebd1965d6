package code

import (
	"slices"
	"strings"
	"testing"
)

func TestNamed(t *testing.T) {
	t.Parallel()
	fsys := tree("tool", "#!/usr/bin/env python3\n", "run.sh", "#!/bin/sh\n", ".venv/pyvenv.cfg", "", ".venv/bin/pytest", "#!/usr/bin/python3\n",
		"go.mod", "module x.test/m", "slow/pytest.ini", "[pytest]\naddopts = -p plug --doctest-modules\npython_files = check*.py",
		"jest.config.js", "module.exports = {setupFiles: ['<rootDir>/web/setup']}")
	for name := range strings.FieldsSeq(`a.py conftest.py pkg/__init__.py pkg/__main__.py pkg/m.py tests/conftest.py tests/test_a.py
		tests/helper.py slow/check.py a.js a.ts web/setup.js web/b.test.ts test/c.js .old/d.test.js main.go main_test.go sub/s.go sub/testdata/t.go`) {
		fsys[name] = tree(name, "")[name]
	}
	const allPytest = "conftest.py pkg/__init__.py tests/conftest.py tests/test_a.py"
	for line, want := range map[string]string{
		"python3 a.py -c x":                      "a.py",
		"/usr/bin/python3.11 -uW ignore /w/a.py": "a.py",
		"python -Bc x":                           "<-c>",
		"python -mpkg":                           "pkg/__init__.py pkg/__main__.py",
		"python -m pkg.m":                        "pkg/__init__.py pkg/m.py",
		"python pkg":                             "pkg/__main__.py",
		"python --version":                       "",
		"./tool":                                 "tool",
		"uv run a.py":                            "a.py",
		"python":                                 "unknown",
		"python -i a.py":                         "a.py unknown",
		"python ../a.py":                         "unknown",
		"python /work/a.py":                      "unknown",
		"python -m pip install x":                "unknown",
		"pytest":                                 allPytest,
		".venv/bin/pytest -q -k slow":            allPytest,
		"python -m pytest tests/test_a.py::t":    "conftest.py tests/conftest.py tests/test_a.py",
		"pytest --cov pkg":                       allPytest,
		"pytest -p no:cacheprovider tests":       "conftest.py tests/conftest.py tests/test_a.py",
		"pytest slow":                            "<-p> conftest.py slow/check.py unknown",
		"python -m unittest":                     "pkg/__init__.py tests/test_a.py",
		"python -m unittest tests.test_a.T.t":    "tests/test_a.py",
		"python -m unittest discover tests h*":   "tests/helper.py",
		"node --no-warnings a.js":                "a.js a.ts",
		"node -r ./a.js -pe 1":                   "<--require> <-e>",
		"node --odd a.js":                        "a.js a.ts unknown",
		"node --max-old-space-size=9 a.ts":       "a.ts",
		"node --test-global-setup=x a.ts":        "a.ts unknown",
		"node -":                                 "unknown",
		"node --test":                            ".old/d.test.js test/c.js web/b.test.ts",
		"node --test web/*.ts":                   "web/b.test.ts",
		"npx tsx a.ts":                           "a.ts",
		"npx jest --ci":                          "jest.config.js test/c.js web/b.test.ts web/setup.js",
		"vitest run":                             "test/c.js web/b.test.ts",
		"go run . sub":                           "main.go",
		"go run main.go x":                       "main.go",
		"go -C sub run .":                        "sub/s.go",
		"go test -run X ./...":                   "main.go main_test.go sub/s.go",
		"go test x.test/m/sub -count 1":          "sub/s.go",
		"go test --exec=x ./sub":                 "sub/s.go unknown",
		"go run other.test/tool@latest":          "unknown",
		"go generate":                            "unknown",
		"go vet":                                 "not known",
		"./run.sh":                               "not known",
		"ls a.py":                                "not known",
	} {
		program, known := Named(strings.Fields(line), Place{FS: fsys, Root: "/w"})
		var got []string
		for _, source := range program.Sources {
			got = append(got, source.Name)
		}
		if len(program.Findings) > 0 {
			got = append(got, "unknown")
		}
		if !known {
			got = append(got, "not known")
		}
		slices.Sort(got)
		if got := strings.Join(slices.Compact(got), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestATestRunnerLeadsToTheHelpersOfItsTests(t *testing.T) {
	t.Parallel()
	place := Place{FS: tree("app/tests/test_a.py", "import helper", "app/tests/helper.py", deletes, "conftest.py", "eval(a)"), Dir: "app"}
	tests, _ := Named([]string{"pytest"}, place)
	text, _ := Named([]string{"python3", "-c", "import tests.helper"}, place)
	expectEach(t, Rules{}, []Program{tests, text}, []string{
		"delete app/tests/test_a.py>app/tests/helper.py:2:1, eval conftest.py:1:1",
		"delete <-c>>app/tests/helper.py:2:1",
	})
}

func TestALaunchersOptionHidesNoCode(t *testing.T) {
	t.Parallel()
	place := Place{FS: tree("a.py", "eval(a)", "a.ts", "eval(a)"), Root: "/w"}
	var programs []Program
	var wants []string
	for line, want := range map[string]string{
		"uv run --with yaml python a.py":      "eval a.py:1:1",
		"uv run --python 3.12 --no-sync a.py": "eval a.py:1:1",
		"uv run -m a":                         "eval a.py:1:1",
		"npx -y -p tsx tsx a.ts":              "eval a.ts:1:1",
		"uv run --directory pytest a.py":      "unknown 0:0",
	} {
		program, known := Named(strings.Fields(line), place)
		if !known {
			t.Errorf("%s names no code", line)
		}
		programs, wants = append(programs, program), append(wants, want)
	}
	expectEach(t, Rules{}, programs, wants)
	if _, known := Named(strings.Fields("uv run --with pytest touch a"), place); known {
		t.Error("an option's value was taken for the command")
	}
}

func TestPytestsDoctestsAreRefused(t *testing.T) {
	t.Parallel()
	fsys := tree("doc/test_use.txt", ">>> 1\n1\n", "data/test_rows.txt", "1\n", "data/notes.txt", ">>> 1\n",
		"large/test.txt", strings.Repeat("\n", MaxFileSize+1)+">>> 1\n")
	for line, want := range map[string]int{
		"pytest": 2, "pytest doc": 1, "pytest large": 1, "pytest data": 0, "pytest -p no:doctest": 0,
	} {
		if program, _ := Named(strings.Fields(line), Place{FS: fsys, Root: "/w"}); len(program.Findings) != want {
			t.Errorf("%s: got %v", line, program.Findings)
		}
	}
}

func TestPytestsSettingsAreFollowed(t *testing.T) {
	t.Parallel()
	const usual = "it/test_b.py scripts/load_test.py tests/conftest.py tests/test_a.py"
	for _, c := range []struct{ file, settings, args, want string }{
		{"pytest.ini", "[pytest]", "", usual},
		{"pytest.ini", "[pytest]\ntestpaths = tests.py", "", "it/test_b.py scripts/load_test.py tests.py tests/conftest.py tests/test_a.py"},
		{"pytest.ini", "[pytest]\ntestpaths =\n  .t\n  i*\nxfail_strict = scripts", "", ".t/test_c.py " + usual},
		{"pytest.ini", "[pytest]\ntestpaths = absent", "", usual},
		{"pytest.ini", "[pytest]\ntestpaths = it", "-o testpaths=.t", ".t/test_c.py " + usual},
		{"pytest.ini", "[pytest]\ntestpaths = it", "tests", "tests/conftest.py tests/test_a.py"},
		{"setup.cfg", "[tool:pytest]\naddopts = -q -p no:x check.py", "tests", "check.py tests/conftest.py tests/test_a.py"},
		{"pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = [\n  \".t\", # ours\n]", "", ".t/test_c.py " + usual},
		{"pyproject.toml", "[tool.pytest.ini_options]\npython_files = 'test_*.py'", "", usual},
		{"pyproject.toml", "[tool.pytest.ini_options]\npython_files = ['check*.py']", "", "check.py " + usual},
		{"tox.ini", "", "--ignore it --ignore=scripts/load_test.py", "tests/conftest.py tests/test_a.py"},
		{"tox.ini", "[pytest]\npython_files = [cC]heck.py", "", "check.py it/test_b.py scripts/load_test.py setup.py tests.py tests/conftest.py tests/test_a.py"},
		{"tox.ini", "", "--ignore tests", "it/test_b.py scripts/load_test.py tests/conftest.py"},
		{"tox.ini", "[pytest]\nnorecursedirs = build", "", ".t/test_c.py " + usual},
		{"tox.ini", "[pytest]\nnorecursedirs = build .*", "", usual},
		{"tox.ini", "", "--ignore it it", "it/test_b.py"},
		{"tox.ini", "", "--basetemp=scripts it", "it/test_b.py unknown"},
		{"tox.ini", "", "--basetemp=/tmp/t it", "it/test_b.py"},
	} {
		fsys := tree(c.file, c.settings)
		for name := range strings.FieldsSeq(usual + " tests.py check.py setup.py .t/test_c.py") {
			fsys[name] = tree(name, "")[name]
		}
		program, _ := Named(strings.Fields("pytest "+c.args), Place{FS: fsys, Root: "/w"})
		var got []string
		for _, source := range program.Sources {
			got = append(got, source.Name)
		}
		if len(program.Findings) > 0 {
			got = append(got, "unknown")
		}
		if slices.Sort(got); strings.Join(slices.Compact(got), " ") != c.want {
			t.Errorf("%q, pytest %s: got %q, want %s", c.settings, c.args, got, c.want)
		}
	}
}
