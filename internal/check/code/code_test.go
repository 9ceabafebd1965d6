package code

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/testenv/need"
)

// hostPython stands in for the sandbox. The reducer only parses, which TestPythonIsNeverRun shows.
func hostPython(ctx context.Context, args []string, stdin []byte) ([]byte, error) {
	command := exec.CommandContext(ctx, "python3", args...)
	command.Stdin = bytes.NewReader(stdin)
	return command.Output()
}

func checker(t testing.TB, rules Rules) Checker {
	need.Tools(t, "python3")
	return Checker{Rules: rules, Python: hostPython}
}

func (c Checker) check(ctx context.Context, p Program) ([]verdict.Finding, error) {
	all, err := c.CheckEach(ctx, []Program{p})
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

func inline(lang Lang, text string) Program {
	return Program{Sources: []Source{{Lang: lang, Text: []byte(text)}}}
}

// tree makes a file system from names and contents, in turn.
func tree(pairs ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(pairs); i += 2 {
		fsys[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1])}
	}
	return fsys
}

// brief spells findings as "rule chain:line:column", without the rule's language.
func brief(findings []verdict.Finding) string {
	var all []string
	for _, f := range findings {
		place := f.File
		if f.Chain != nil {
			place = strings.Join(f.Chain, ">")
		}
		place = strings.TrimPrefix(fmt.Sprintf("%s:%d:%d", place, f.Line, f.Column), ":")
		all = append(all, f.Rule[strings.IndexByte(f.Rule, '.')+1:]+" "+place)
	}
	return strings.Join(all, ", ")
}

type example struct{ code, want string }

func expect(t *testing.T, rules Rules, lang Lang, examples []example) {
	t.Helper()
	programs, wants := make([]Program, len(examples)), make([]string, len(examples))
	for i, e := range examples {
		programs[i], wants[i] = inline(lang, e.code), e.want
	}
	expectEach(t, rules, programs, wants)
}

func expectEach(t *testing.T, rules Rules, programs []Program, wants []string) {
	t.Helper()
	results, err := checker(t, rules).CheckEach(t.Context(), programs)
	if err != nil {
		t.Fatal(err)
	}
	for i, findings := range results {
		if got := brief(findings); got != wants[i] {
			t.Errorf("case %d %.200q:\n got %s\nwant %s\n%.600s", i, programs[i].Sources, got, wants[i], fmt.Sprint(findings))
		}
		for _, f := range findings {
			if f.Message == "" || f.Fix == "" {
				t.Errorf("case %d: no message or no fix in %+v", i, f)
			}
		}
	}
}

func TestRules(t *testing.T) {
	t.Parallel()
	expect(t, Rules{Imports: []string{"yaml", "subprocess", "a.b"}, Calls: []string{"os.getenv", "delete", "socket.socket"}}, Python, []example{
		{"import yaml.parser, os\nos.getenv('A'); os.remove('a')", ""},
		{"import os\nos.environ['A']", "env 2:1"},
		{"import subprocess\nsubprocess.run(['a'], stdout=subprocess.PIPE)", "spawn 2:1"},
		{"import socket\nsocket.socket()\nsocket.create_connection(a)", "connect 3:1"},
		{"from a import b", ""},
		{"from a import c", "import 1:1"},
		{"import yamlx", "import 1:1"},
	})
	expect(t, Rules{Calls: []string{"spawn"}}, Python, []example{{"import subprocess\nsubprocess.run('a')", ""}, {"import socket", "import 1:1"}})
	expect(t, Rules{Calls: []string{"spawn"}}, JavaScript, []example{{"require('child_process').exec('a')", ""}})
	expect(t, Rules{Calls: []string{"os/exec.Command"}}, Go, []example{{"package a\nimport \"os/exec\"\nvar _ = exec.Command(``)", ""}})
	expect(t, Rules{NoDefaultImports: true, Imports: []string{"math"}}, Python, []example{{"import math\nimport json", "import 2:1"}})
	expect(t, Rules{Imports: []string{"*"}}, Python, []example{{"import anything, requests\nrequests.get(u)", "connect 2:1"}})
}

func TestMessagesNameTheCallAndAWayOut(t *testing.T) {
	t.Parallel()
	findings, err := checker(t, Rules{}).check(t.Context(), inline(Python, "from shutil import rmtree as wipe\nwipe('a')\nmap(wipe, b)"))
	if err != nil || len(findings) != 2 {
		t.Fatal(findings, err)
	}
	for i, want := range []string{
		"2:1: wipe is shutil.rmtree, which deletes files or folders [python.delete]",
		"3:5: wipe is shutil.rmtree, which deletes files or folders, and is passed on as a value [python.delete]",
	} {
		if got := findings[i]; got.String() != want || !strings.Contains(got.Fix, "TemporaryDirectory") {
			t.Errorf("got %s (%s), want %s", got, got.Fix, want)
		}
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	nest := func(open, middle, end string, n int) string {
		return strings.Repeat(open, n) + middle + strings.Repeat(end, n)
	}
	var backwards strings.Builder
	for i := range 2 * maxPasses {
		fmt.Fprintf(&backwards, "a%d = a%d\n", i, i+1)
	}
	for lang, head := range map[Lang]string{Python: "x = ", JavaScript: "x = ", TypeScript: "x = ", Go: "package a; var x = "} {
		refused := []string{
			strings.Repeat(" ", MaxFileSize), nest("(", "1", ")", 201), nest("(", "1", ")", 400_000), nest("-+", "1", "", 400_000),
			nest("", "a", ".b", 3000), nest("", "a", "()", 3000),
		}
		switch lang {
		case Python:
			refused = append(refused, "1\n"+backwards.String()+fmt.Sprintf("import os as a%d", 2*maxPasses))
		case TypeScript:
			refused = append(refused, nest("a ? (b) : c => ", "d", "", 60))
		case JavaScript: // the quick scan takes the quote for the start of a string
			refused = append(refused, "1; if (a) /'/; "+nest("[", "1", "]", 20_000), "1; if (a) /'/; "+nest("[']',", "1", "]", 100_000))
		}
		programs := []Program{inline(lang, head+nest("(", "1", ")", 150))}
		for _, text := range refused {
			programs = append(programs, inline(lang, head+text))
		}
		results, err := checker(t, Rules{}).CheckEach(t.Context(), programs)
		if err != nil {
			t.Fatal(err)
		}
		if len(results[0]) > 0 {
			t.Errorf("%s within the limits: %v", lang, results[0])
		}
		for i, findings := range results[1:] {
			if len(findings) != 1 || findings[0].Rule != "limit" {
				t.Errorf("%s %.40q: %v", lang, refused[i], findings)
			}
		}
	}
}

func TestManyFindingsDoNotCrowdOutTheVerdict(t *testing.T) {
	t.Parallel()
	findings, err := checker(t, Rules{}).check(t.Context(), inline(JavaScript, strings.Repeat("eval(a);", 10*maxNotes)))
	if err != nil || len(findings) != maxNotes {
		t.Errorf("%d findings, %v", len(findings), err)
	}
}
