package code

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"
)

const deletes = "import os\nos.remove('a')"

func TestLocalImports(t *testing.T) {
	t.Parallel()
	var programs []Program
	var wants []string
	add := func(want string, files ...string) {
		programs, wants = append(programs, Program{FS: tree(files...), Sources: []Source{{Name: files[0]}}}), append(wants, want)
	}
	add("delete m.py>a.py>p/b.py:2:1", "m.py", "import a", "a.py", "from p import b", "p/b.py", deletes, "unused.py", deletes)
	add("delete m.py>p/__init__.py:2:1", "m.py", "import p.b", "p/__init__.py", deletes, "p/b.py", "")
	add("delete m.py>p/a.py>p/b.py:2:1", "m.py", "import p.a", "p/a.py", "from .b import x\nimport m", "p/b.py", deletes)
	add("delete m.py:2:1", "m.py", "from a import tidy\ntidy('a')", "a.py", "from b import *\ntidy = s.rmtree", "b.py", "import shutil as s")
	add("delete m.py:2:1", "m.py", "import a, b\ngetattr(a.os, b.NAME)('a')", "a.py", "import os", "b.py", "NAME = 'remove'")
	add("unknown m.py>a.py:3:10", "m.py", "import a\na.N = x", "a.py", "import os\nN = 'sep'\ndef f(): getattr(os, N)")
	add("unknown m.py:2:3", "m.py", "import a\nf(a)", "a.py", "import os")
	add("delete m.py>p/b.py:2:1", "m.py", "from p import *", "p/__init__.py", "__all__ = ['b']", "p/b.py", deletes)
	add("delete m.py>a.py:2:1", "m.py", "__import__('a')", "a.py", deletes)
	const patch = "from unittest.mock import patch\n"
	add("delete m.py>p/b.py:2:1", "m.py", patch+"@patch('p.b.Store.save')\ndef test(save): pass", "p/b.py", deletes)
	add("delete m.py>a.py:2:1", "m.py", patch+"patch.dict('a.TABLE', {})", "a.py", deletes)
	add("delete m.py>a.py:2:1", "m.py", patch+"patch.multiple('a', f=1)", "a.py", deletes)
	add("delete m.py>a.py:2:1", "m.py", "def test(monkeypatch): monkeypatch.setattr('a.f', 1)", "a.py", deletes)
	add("", "m.py", patch+"patch('os.remove')\npatch('requests.get')\npatch('p.a.f', 'p.b')\npatch(name)", "p/a.py", "", "p/b.py", deletes)
	add("delete m.py>lib/json.py:2:1", "m.py", "import sys\nsys.path.insert(0, 'lib')\nimport json", "lib/json.py", deletes)
	add("delete m.py>json.py:2:1", "m.py", "import json", "json.py", deletes)
	add("delete m.py:2:1", "m.py", deletes, "os.py", "")
	add("import m.py:1:1", "m.py", "import antigravity", "antigravity.py", "")
	add("import m.py:2:1", "m.py", "import boto3\nboto3.client()", "boto3/decoy.py", "")
	add("", "m.py", "from src.calc import add\nadd(1)", "src/calc.py", "def add(a): pass")
	add("delete m.py:2:1", "m.py", "from src.calc import tidy\ntidy(1)", "src/calc.py", "from shutil import rmtree as tidy")
	add("connect m.py:1:1, import m.py:1:1", "m.py", "from xmlrpc.client import Server", "xmlrpc/client.py", "Server = 1")
	add("import m.py:1:1", "m.py", "from boto3.session import Session", "boto3/session.py", "")
	add("unknown m.py:1:1", "m.py", "import a", "a.py", "", "a.cpython-311-x86_64-linux-gnu.so", "")
	add("syntax m.py>a.py:1:1", "m.py", "import a", "a.py", ")")
	add("", "tests/t.py", "from app import a\nimport app.sub.b\nf(a, a.remove(1), app.sub.b.x)",
		"src/app/__init__.py", "", "src/app/a.py", "import types\ndef remove(x): pass", "src/app/types.py", deletes, "src/app/sub/b.py", "x = 1")

	add("eval m.js>a/index.js>b.cjs:1:1", "m.js", "require('./a'); require('./d.json')", "a/index.js", "require('../b.cjs')", "b.cjs", "eval(a)", "d.json", "{}")
	add("eval m.ts>a.ts:1:17", "m.ts", "export * from './a.js'", "a.ts", "let a: number = eval(b)")
	add("eval m.js>a/x.txt:1:1", "m.js", "require('./a')", "a/package.json", `{"main": "x.txt"}`, "a/x.txt", "eval(a)")
	add("unknown m.js>a.js:1:18", "m.js", "require('./a').rm('a')", "a.js", "module.exports = require('fs')")
	add("import m.js:1:1, unknown m.js:2:1", "m.js", "require('../out')\nrequire('./a')", "a.node", "")

	goFiles := []string{"cmd/m.go", "package main\nimport \"x.test/m/a\"", "go.mod", "module x.test/m\r\n", "a/a_test.go", "broken"}
	add("env cmd/m.go>a/b.go:3:9", append(goFiles, "a/a.go", "package a", "a/b.go", "package a\nimport \"os\"\nvar a = os.Getenv(``)")...)
	add("unknown cmd/m.go:2:8", append(goFiles, "a/a.go", "package a", "a/a_amd64.s", "")...)
	expectEach(t, Rules{}, programs, wants)
}

func TestTree(t *testing.T) {
	t.Parallel()
	fsys := tree("a.py", deletes, "z.py", "import a", "c.py", "import d", "d.py", "import c\neval(a)", "web/a.js", "eval(a)",
		".git/a.py", deletes, "env/pyvenv.cfg", "", "env/a.py", deletes, "node_modules/a.js", "eval(a)", "notes.txt", deletes)
	all, err := Tree(fsys, ".", LangOf)
	if err != nil {
		t.Fatal(err)
	}
	scripts, _ := Tree(fsys, "web", LangOf)
	expectEach(t, Rules{}, []Program{all, scripts}, []string{"delete z.py>a.py:2:1, eval c.py>d.py:2:1, eval web/a.js:1:1", "eval web/a.js:1:1"})
}

func TestALinkOutOfTheRootIsRefusedUnread(t *testing.T) {
	t.Parallel()
	outside, dir := filepath.Join(t.TempDir(), "canary.py"), t.TempDir()
	if err := os.WriteFile(outside, []byte("import canary"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(dir, "a.py")); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	sources := []Source{{Lang: Python, Text: []byte("import a")}}
	expectEach(t, Rules{}, []Program{{FS: root.FS(), Sources: sources}, {FS: os.DirFS(dir), Sources: sources}},
		[]string{"unknown <code>>a.py:0:0", "import <code>>a.py:1:1"})
}

// chainOfModules is a tree in which each module imports the next, and the last deletes.
func chainOfModules(count, functions int) fstest.MapFS {
	const function = `
def total_%d(rows: list[dict], limit: int = 10) -> dict:
    """Sums the rows by key."""
    sums = collections.defaultdict(int)
    for row in sorted(rows, key=lambda r: r["key"])[:limit]:
        if row.get("value") is not None and os.path.basename(row["key"]) != "":
            sums[row["key"].lower()] += row["value"] * 2
    return {key: json.dumps(value) for key, value in sums.items()}

`
	var body strings.Builder
	for i := range functions {
		fmt.Fprintf(&body, function, i)
	}
	name := func(i int) string { return fmt.Sprintf("p%d/m%d.py", i/50, i) }
	fsys := tree(name(count-1), deletes+"\nCOUNT = 0")
	for i := range count - 1 {
		text := fmt.Sprintf("import collections, json, os\nfrom p%d import (\n    m%d as m,\n)\nCOUNT = m.COUNT + 1\n%s", (i+1)/50, i+1, &body)
		fsys[name(i)] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func TestALongChainTakesOneInterpreter(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	c := checker(t, Rules{})
	c.Python = func(ctx context.Context, args []string, stdin []byte) ([]byte, error) {
		calls.Add(1)
		return hostPython(ctx, args, stdin)
	}
	findings, err := c.check(t.Context(), Program{FS: chainOfModules(200, 0), Sources: []Source{{Name: "p0/m0.py"}}})
	if err != nil || len(findings) != 1 || len(findings[0].Chain) != 200 || calls.Load() != 1 {
		t.Errorf("%d calls: %v, %v", calls.Load(), findings, err)
	}
}

// BenchmarkPythonTree checks 1,000 files of 100 lines on disk. It also reports the time as a multiple of what
// Python takes only to parse them.
func BenchmarkPythonTree(b *testing.B) {
	dir, c := b.TempDir(), checker(b, Rules{})
	if err := os.CopyFS(dir, chainOfModules(1000, 11)); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		program, err := Tree(os.DirFS(dir), ".", LangOf)
		if err != nil {
			b.Fatal(err)
		}
		if findings, err := c.check(b.Context(), program); err != nil || len(findings) != 1 {
			b.Fatal(findings, err)
		}
	}
	begin := time.Now()
	const parse = "import ast, glob, sys\nfor name in glob.glob(sys.argv[1] + '/*/*.py'): ast.parse(open(name).read())"
	if _, err := hostPython(b.Context(), []string{"-I", "-c", parse, dir}, nil); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/time.Since(begin).Seconds(), "x-ast.parse")
}
