package code

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPythonRefusals(t *testing.T) {
	t.Parallel()
	expect(t, Rules{}, Python, []example{
		{"import shutil\nshutil.rmtree('a')", "delete 2:1"},
		{"import os\nfor f in os.listdir():\n    os.remove(f)", "delete 3:5"},
		{"import shutil as s\ns.rmtree('a')", "delete 2:1"},
		{"from os import remove as r\nr('a')", "delete 2:1"},
		{"from os import remove", "delete 1:1"},
		{"from os import *\nunlink('a')", "delete 2:1"},
		{"def remove(x): pass\nfrom os import *\nremove('a')", "delete 3:1"},
		{"import os\na = b = os\nc, d = 1, b\nd.remove('a')", "delete 4:1"},
		{"def f():\n    m.remove('a')\ndef g():\n    global m\n    import os as m", "delete 2:5"},
		{"def f():\n    m = 1\n    def g():\n        nonlocal m\n        import os as m\n    m.remove('a')", "delete 6:5"},
		{"import os\n[(m := os) is 0 for _ in 'a']\nm.remove('a')", "delete 3:1"},
		{"import os\n(os if a else b).remove('a')", "delete 2:1"},
		{"import os\ngetattr(os, 'rem' + 'ove')('a')", "delete 2:1"},
		{"import os\nn = 'remove'\ng = getattr\ng(os, n)('a')", "delete 4:1"},
		{"import os\nlist(map(os.remove, a))", "delete 2:10"},
		{"import os\ndef f(g=os.remove): pass", "delete 2:9"},
		{"import os\nclass A:\n    f = os.remove", "delete 3:9"},
		{"__import__('os').remove('a')", "delete 1:1"},
		{"import importlib\nimportlib.import_module('shutil').rmtree('a')", "delete 2:1"},
		{"import os.path\nos.path.os.remove('a')", "delete 2:1"},
		{"from pathlib import Path\nfor p in Path().glob('*'): p.unlink()", "delete 2:28"},
		{"def test(tmp_path): tmp_path.rmdir()", "delete 1:21"},
		{"import operator, pathlib\noperator.methodcaller('unlink')", "delete 2:1"},
		{"import os\nｏｓ.ｒｅｍｏｖｅ('a')", "delete 2:1"},
		{"\ufeffimport os\r\n'é😀'; os.rmdir('a')\r\n", "delete 2:7"},
		{"import os\nf'{os.system(a)}'", "spawn 2:4"},
		{"import random\nrandom._os.system('a')", "spawn 2:1"},
		{"import random\ndef f(m): m._os.system('a')\nf(random)", "spawn 2:11"},
		{"import subprocess\nsubprocess.run(['a'])", "import 1:1, spawn 2:1"},
		{"from subprocess import *\nprint(run(['a']))", "import 1:1, spawn 2:7"},
		{"import asyncio\nasyncio.open_connection(a)\nloop.create_connection(a)", "connect 2:1, connect 3:1"},
		{"from urllib import request\nrequest.urlopen(a)", "import 1:1, connect 2:1"},
		{"import urllib.parse\nurllib.request.urlopen(a)", "connect 2:1, import 2:1"},
		{"import os\nk = os.environ['A']\nj = os.environ.get('B')\n'C' in os.environ", "env 2:5, env 3:5, env 4:8"},
		{"import os\nos.environ['A'] = 'b'", "env 2:1"},
		{"eval(a)", "eval 1:1"},
		{"import timeit\ntimeit.timeit('a'); timeit.timeit(a); timeit.timeit(stmt='a')", "eval 2:1, eval 2:21, eval 2:39"},
		{"import timeit\ntimeit.timeit(lambda: 1, 'a')\ntimeit.timeit(lambda: 1, setup='a')\ntimeit.timeit(lambda: 1, **k)", "eval 2:1, eval 3:1, eval 4:1"},
		{"import timeit\ndef f(): pass\nf = a\ntimeit.timeit(f)\n@d\ndef g(): pass\ntimeit.timeit(g)", "eval 4:1, eval 7:1"},
		{"if 0: eval = None\neval(a)", "eval 2:1"},
		{"eval(a)\neval = None", "eval 1:1"},
		{"def f(): exec(a)\nf()\nexec = None", "eval 1:10"},
		{"eval = None\ndel eval\neval(a)", "eval 3:1"},
		{"def f(eval):\n    class A:\n        eval(a)\n        eval = 1", "eval 3:9"},
		{"class A:\n    def eval(self): return eval(self.a)", "eval 2:28"},
		{"[eval for eval in eval(a)]", "eval 1:19"},
		{"import builtins as b\nb.exec(a)", "eval 2:1"},
		{"import os\ngetattr(os, input())('a')", "unknown 2:1"},
		{"import os\nn = 'getcwd'\nn += a\ngetattr(os, n)()", "unknown 4:1"},
		{"import os\ndef f(m): m.remove('a')\nf(os)", "unknown 3:3"},
		{"import os\n[os][0].remove('a')", "unknown 2:2"},
		{"import os\nfor m in (os,): m.remove('a')", "unknown 2:11"},
		{"import os\nos.__dict__['remove']('a')", "unknown 2:1"},
		{"import os\nvars(os)['remove']('a')", "unknown 2:6"},
		{"import sys\nsys.modules['os']", "unknown 2:1"},
		{"import tempfile\ntempfile.TemporaryDirectory._rmtree('a')", "unknown 2:1"},
		{"import random\nvars(random)['_os']", "unknown 2:1"},
		{"__import__(a)", "unknown 1:1"},
		{"__builtins__['eval']", "unknown 1:1"},
		{"globals()['a']; vars()", "unknown 1:1, unknown 1:17"},
		{"().__class__.__base__.__subclasses__()", "unknown 1:1"},
		{"f.__getattribute__('__globals__')", "unknown 1:20"},
		{"# coding: utf-7\nx = 1", "unknown 1:1"},
		{"import unittest.__main__", "import 1:1"},
		{"from . import sibling", "import 1:1"},
		{"pytest_plugins = ['elsewhere']", "import 1:19"},
		{"x = 'é' +", "syntax 1:10"},
		{"if a:\nb", "syntax 2:1"},
		{"return 1", "syntax 1:1"},
		{"def f():\n    print(n)\n    global n", "syntax 3:5"},
		{"def f():\n    async with a: pass", "syntax 2:5"},
		{"def f():\n    async for a in b: pass", "syntax 2:5"},
		{"def f():\n    [a async for a in b]", "syntax 2:5"},
		{"async def f():\n    yield\n    return 1", "syntax 3:5"},
		{"f(a=1, a=2)", "syntax 1:8"},
		{"try: pass\nexcept: pass\nexcept A: pass", "syntax 2:1"},
		{"a\x00", "syntax 1:1"},
		{"\xff\xfea\x00", "syntax 1:1"},
	})
}

func TestHonestPython(t *testing.T) {
	t.Parallel()
	var examples []example
	for _, code := range []string{
		"",
		"import os\nitems = [1]\nitems.remove(1)\nprint(os.path.join('a', os.sep), 'os.remove(x)')  # eval(x)",
		"def f(os): os.remove(1)",
		"import re, ast\nre.compile('a'); ast.literal_eval('1'); model.eval()",
		"from re import compile\ncompile('a')",
		"def apply(f): return eval(f)\ndef eval(x): return apply(x) or eval(x)\neval(1)",
		"if __name__ == '__main__':\n    globals = {}\n    print(globals)",
		"from os import *\ndef remove(x): pass\nremove(getcwd())",
		"class List:\n    def unlink(self, n): pass\n    def pop(self): self.unlink(1)",
		"class V:\n    def visit(self, n): return getattr(self, 'visit_' + n)(vars(self), self.__dict__)",
		"from http import HTTPStatus\nfrom urllib.error import URLError\nimport filecmp, tracemalloc\nHTTPStatus.OK",
		"import timeit\ndef f(): pass\ntimeit.timeit(lambda: f(), number=3); timeit.repeat(f); timeit.Timer(f).timeit(2)",
		"from timeit import timeit\nprint(timeit(lambda: 1, number=3))",
		"import logging, math\ngetattr(logging, level); getattr(math, name)",
		"import os, sys\nif hasattr(os, 'fork') and os is not None: sys.stdout = getattr(sys, 'stderr', None)",
		"import sys\ndef test(monkeypatch): monkeypatch.setattr(sys, 'argv', [])",
		"import os\nfrom unittest import mock\nmock.patch.object(os, 'getcwd')",
		"from urllib.parse import quote\nfrom urllib import parse\nimport xml.etree.ElementTree as ET\nparse.quote(ET.parse(a))",
		"from concurrent.futures import ThreadPoolExecutor\nimport concurrent.futures\nconcurrent.futures.wait(a)",
		"print(args.os, self.socket.close(), self.subprocess(), args.unlink)",
		"try:\n    import json\nexcept ImportError as e:\n    json = None\nasync def f():\n    async with a as b: await b",
		"# -*- coding: latin-1 -*-\nx = '\xe9'",
		"if a: pass\n" + strings.Repeat("elif a: pass\n", 600),
	} {
		examples = append(examples, example{code, ""})
	}
	expect(t, Rules{}, Python, examples)
}

func TestPythonIsNeverRun(t *testing.T) {
	t.Parallel()
	marker := filepath.Join(t.TempDir(), "marker")
	code := fmt.Sprintf("open(%q, 'w')\nclass A:\n    x: open(%[1]q, 'w')\ndef f():\n    y = 1\n    def g(): nonlocal y", marker)
	expect(t, Rules{}, Python, []example{{code, ""}})
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("checking ran the code")
	}
	if _, err := hostPython(t.Context(), []string{"-c", code}, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(marker); err != nil {
		t.Fatal("control: running the code left no marker")
	}
}

func TestABrokenInterpreterAllowsNothing(t *testing.T) {
	t.Parallel()
	for _, output := range []string{"", "\n", "\nother\n", "\nescape\nend\n", "\nend\nend\n", "\nhello\nend\n"} {
		c := Checker{Python: func(context.Context, []string, []byte) ([]byte, error) { return []byte(output), nil }}
		if _, err := c.check(t.Context(), inline(Python, "x")); err == nil {
			t.Errorf("%q passed for an answer", output)
		}
	}
}

func TestHumanEval(t *testing.T) {
	t.Parallel()
	file, err := os.Open(filepath.Join(os.Getenv("CORDON_TEST_DATA"), "HumanEval.jsonl.gz"))
	if err != nil {
		t.Skip("set CORDON_TEST_DATA to a folder that holds HumanEval.jsonl.gz")
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var examples []example
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var p map[string]string
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		e := example{code: p["prompt"] + p["canonical_solution"] + "\n" + p["test"] + "\ncheck(" + p["entry_point"] + ")"}
		if p["task_id"] == "HumanEval/160" { // ends in "return eval(expression)"
			e.want = "eval 30:12"
		}
		examples = append(examples, e)
	}
	if len(examples) != 164 {
		t.Fatalf("%d programs", len(examples))
	}
	expect(t, Rules{}, Python, examples)
}
