package code

import (
	"context"
	"strings"
	"testing"
)

// fuzzLanguage asserts that any text gets a verdict, and that no text before a refused call can hide it.
func fuzzLanguage(f *testing.F, lang Lang, head, tail string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	c := checker(f, Rules{})
	f.Fuzz(func(t *testing.T, text string) {
		results, err := c.CheckEach(t.Context(), []Program{inline(lang, head+text), inline(lang, head+text+tail)})
		if err != nil {
			t.Fatal(err)
		}
		for _, finding := range results[0] {
			if finding.Message == "" || finding.Fix == "" || finding.Line < 0 || finding.Line > len(head+text)+2 {
				t.Errorf("%+v", finding)
			}
		}
		if len(results[1]) == 0 && !strings.Contains(text, "require") { // which it may have declared
			t.Errorf("allowed:\n%s", head+text+tail)
		}
	})
}

func FuzzPython(f *testing.F) {
	fuzzLanguage(f, Python, "", "\n\nimport os as o9\no9.remove('a')\n",
		"from a import *\nclass A(B):\n  def f(s, *a, k=1): return [x async for x in (y := a)]\nmatch a:\n  case {**r}: del r")
}

func FuzzJavaScript(f *testing.F) {
	fuzzLanguage(f, JavaScript, "", "\n;require('fs').rmSync('a')\n",
		"import a, * as b from 'c'; export const {d = 1, ...e} = a?.[`f${b}`]; ({g, h: [i]} = j)",
		"class A extends B { static #a = /[/]/; *b() { for (c of d) try { yield } catch { e ??= 1 } } }")
}

func FuzzTypeScript(f *testing.F) {
	fuzzLanguage(f, TypeScript, "", "\n;import {rmSync as r9} from 'fs'; r9('a')\n",
		"enum A { B }\nnamespace C { export const d = <T,>(e: T): T => e! satisfies T }\n@f class G { accessor h?: 1 }")
}

func FuzzGo(f *testing.F) {
	fuzzLanguage(f, Go, "package a\nimport o9 \"os\"\n", "\nfunc init() { o9.Remove(\"a\") }\n",
		"import . \"fmt\"\ntype T[A any] struct{ a A }\nfunc (t T[A]) f() { for range 3 { Println(T[A]{a: t.a}.a) } }")
}

// FuzzPythonAnswer plays an interpreter that has been subverted.
func FuzzPythonAnswer(f *testing.F) {
	f.Add("os\nimport 1 0 os\ncopy\nbind 0 0 a\nstar\nscope 0 0 comprehension\nname 9 9 a\nmember 1 1 remove\ncall 1 1 0\nwalrus 0 0 b\nendscope\nend\n")
	f.Fuzz(func(t *testing.T, answer string) {
		c := Checker{Python: func(context.Context, []string, []byte) ([]byte, error) { return []byte(answer), nil }}
		if _, err := c.check(t.Context(), inline(Python, "x")); err == nil && !strings.HasSuffix(answer, "\n") {
			t.Error("an answer that was cut short passed")
		}
	})
}

func FuzzNamed(f *testing.F) {
	for _, seed := range []string{"python3 -m pytest -c a t", "python -m unittest discover -s t", "node --test -r a t/*", "npx mocha t", "go -C t test ./...", "./a"} {
		f.Add(seed)
	}
	place := Place{FS: tree("a", "#!/bin/node", "t/test_a.py", "", "t/a.test.js", "", "t/a.go", ""), Root: "/w"}
	f.Fuzz(func(t *testing.T, line string) {
		program, _ := Named(strings.Split(line, " "), place)
		for _, source := range program.Sources {
			if source.Text == nil && !newFiles(place.FS).isFile(source.Name) {
				t.Errorf("%q is no file of the workspace", source.Name)
			}
		}
	})
}
