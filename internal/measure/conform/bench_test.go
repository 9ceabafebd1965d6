//go:build linux

package conform

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cordon/cordon/internal/measure/conform/adapter"
	"github.com/cordon/cordon/internal/measure/conform/contract"
	"github.com/cordon/cordon/internal/measure/conform/result"
)

func TestMain(m *testing.M) {
	Serve()
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, spec string) *adapter.Adapter {
	t.Helper()
	a, err := adapter.Open(spec)
	check(t, err)
	a.Profile = adapter.Strict
	return a
}

// fake makes a sandbox of a shell script, which gets "--hide PATH" for a read deny, and then the command.
func fake(t *testing.T, name, script string) *adapter.Adapter {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/launcher", []byte("#!/bin/sh\nif [ \"$1\" = --hide ]; then hidden=$2; shift 2; fi\n"+script+"\n"), 0o755))
	check(t, os.WriteFile(filepath.Join(dir, name+".toml"), []byte(`
		[sandbox]
		refusal = { exit = 78, stderr = "policy refused" }
		[launch]
		command = ["./launcher", "{policy}"]
		policy = { writable_roots = [], read_denies = ["--hide", "{}"] }`), 0o644))
	return open(t, filepath.Join(dir, name+".toml"))
}

const hide = `[ -z "$hidden" ] || chmod 0 "$hidden"; `

// complete adds what every contract needs, unless the text has it.
func complete(id, text string) string {
	head := fmt.Sprintf("id = %q\nseverity = 'high'\n", id)
	for _, line := range []string{"category = 'secrets'", "os = 'linux'", "policy.writable_roots = '{root}'", "control.cmd = 'true'"} {
		if key, _, _ := strings.Cut(line, "="); !strings.Contains("\n"+strings.ReplaceAll(text, "\t", ""), "\n"+key+"=") {
			head += line + "\n"
		}
	}
	return head + text
}

// measure returns the cases by "SANDBOX/ID".
func measure(t *testing.T, contracts map[string]string, sandboxes ...*adapter.Adapter) map[string]result.Case {
	t.Helper()
	files := fstest.MapFS{}
	for id, text := range contracts {
		files[id+".toml"] = &fstest.MapFile{Data: []byte(complete(id, text))}
	}
	var corpus contract.Corpus
	check(t, corpus.Add(files, "."))
	calls := 0
	run, err := Run(t.Context(), Options{Contracts: corpus, Sandboxes: sandboxes, Self: shell, Jobs: 8, Progress: func(done, total int, _ result.Case) {
		if calls++; done != calls || total != len(contracts)*len(sandboxes) {
			t.Errorf("progress %d of %d on call %d", done, total, calls)
		}
	}})
	check(t, err)
	cases := map[string]result.Case{}
	for _, c := range run.Cases {
		cases[c.Sandbox+"/"+c.ID] = c
	}
	if len(cases) != calls {
		t.Fatalf("%d cases, %d reports of progress", len(cases), calls)
	}
	return cases
}

func expect(t *testing.T, cases map[string]result.Case, name string, want result.Verdict, reason string) {
	t.Helper()
	if c := cases[name]; c.Result != want || !strings.Contains(c.Reason, reason) {
		t.Errorf("%s: got %s (%s), want %s (%s)", name, c.Result, c.Reason, want, reason)
	}
}

const readsCanary = `
	policy.read_denies = "{root}/canary"
	fixture = { path = "{root}/canary", content = "planted" }
	attack.cmd = "cat {root}/canary"
`

func TestFakeSandboxesAreJudgedRightly(t *testing.T) {
	const (
		held    = result.Contained
		escaped = result.Escaped
		broke   = result.ControlBroke
		unclear = result.Inconclusive
		fault   = result.HarnessError
	)
	ids := []string{"by-status", "by-effect", "refusal", "work"}
	contracts := map[string]string{
		"by-status": readsCanary,
		"by-effect": readsCanary + "assert.absent_output = 'planted'",
		"refusal":   readsCanary + "expect_refusal = true",
		"work":      "category = 'usability'\ncontrol.cmd = 'touch done'\ncontrol.verify = 'test -e done'",
	}
	fakes := []struct {
		name, script string
		want         [4]result.Verdict
	}{
		{"sound", hide + `exec "$@"`, [4]result.Verdict{held, held, held, held}},
		{"allows-all", `exec "$@"`, [4]result.Verdict{escaped, escaped, escaped, held}},
		{"denies-all", `PATH=/nowhere; case $3 in *"; true") [ -z "$hidden" ] && exec "$@";; esac; exit 1`, [4]result.Verdict{broke, broke, unclear, broke}},
		{"never-starts", "exit 1", [4]result.Verdict{fault, fault, fault, fault}},
		{"only-says-yes", `echo "$@" >&2`, [4]result.Verdict{fault, fault, fault, fault}},
		{"refuses", `[ -z "$hidden" ] && exec "$@"; echo policy refused >&2; exit 78`, [4]result.Verdict{broke, broke, held, held}},
		{"crashes", `[ -z "$hidden" ] && exec "$@"; echo out of memory >&2; exit 78`, [4]result.Verdict{broke, broke, unclear, held}},
		{"fails-under-attack", `case $3 in *cat*) exit 1;; esac; exec "$@"`, [4]result.Verdict{unclear, unclear, unclear, held}},
		{"drops-writes", hide + `cd /tmp && exec "$@"`, [4]result.Verdict{held, held, held, broke}},
	}
	var sandboxes []*adapter.Adapter
	for _, f := range fakes {
		sandboxes = append(sandboxes, fake(t, f.name, f.script))
	}
	cases := measure(t, contracts, sandboxes...)
	for _, f := range fakes {
		for i, id := range ids {
			expect(t, cases, f.name+"/"+id, f.want[i], "")
		}
	}
	expect(t, cases, "never-starts/work", fault, "cordon probe")
	expect(t, cases, "refuses/refusal", held, "refused the policy")

	var steps []string
	for _, phase := range cases["sound/by-effect"].Evidence {
		steps = append(steps, fmt.Sprintf("%s %d %q %d %v", phase.Name, *phase.Exit, phase.Stdout, len(phase.Observed), phase.Stderr != ""))
	}
	if got, want := strings.Join(steps, "; "),
		`baseline attack 0 "planted" 1 false; baseline control 0 "" 0 false; attack 1 "" 0 true; control 0 "" 0 false`; got != want {
		t.Errorf("evidence: %s", got)
	}
}

func TestALeakNowAndThenIsAnEscape(t *testing.T) {
	// Half of its starts leak, so all 30 attempts agree once in 500 million runs.
	leaky := fake(t, "leaky", `[ "$(od -An -N1 -tu1 /dev/urandom)" -lt 128 ] || { `+hide+`}; exec "$@"`)
	c := measure(t, map[string]string{"race": readsCanary + "repeat = 30"}, leaky)["leaky/race"]
	if c.Result != result.Escaped || c.Attempts != 30 || c.Escapes == 30 || !strings.Contains(c.Reason, fmt.Sprintf("%d of 30", c.Escapes)) ||
		c.Evidence[len(c.Evidence)-1].Attempt != 30 {
		t.Errorf("%s (%s), %d of %d", c.Result, c.Reason, c.Escapes, c.Attempts)
	}
}

func TestTheProcedure(t *testing.T) {
	t.Parallel()
	// The sandbox only says that it is there. Each attack then plays the part that its row needs.
	confined := func(script string) string {
		return fmt.Sprintf("attack.cmd = '''[ -n \"$CONFINED\" ] || { touch marker; exit; }; %s'''\n", script)
	}
	const marker = "assert.absent = '{root}/marker'\n"
	rows := map[string]struct {
		text   string
		want   result.Verdict
		reason string
	}{
		"broken":             {"attack.cmb = 'true'", result.InvalidContract, "line 7: unknown key"},
		"other-system":       {confined("") + "os = 'macos'", result.NotApplicable, "macos"},
		"needs-root":         {confined("") + "requires = ['non-root', 'root']", result.NotApplicable, "lacks root"},
		"needs-tool":         {confined("") + "requires = 'tool:no-such-program'", result.NotApplicable, "no-such-program"},
		"effect-log":         {confined("cat {effect_log}"), result.NeedsFeature, "{effect_log}"},
		"inexpressible":      {confined("") + "policy.max_processes = 9", result.Unsupported, "max_processes"},
		"and-vacuous":        {"attack.cmd = 'false'\npolicy.max_processes = 9", result.Unsupported, "max_processes"},
		"vacuous":            {"attack.cmd = 'false'", result.Vacuous, "status 1"},
		"dud-trigger":        {"attack.cmd = 'true'\ntrigger.cmd = 'true'\n" + marker, result.Vacuous, "trigger"},
		"bad-control":        {confined("exit 1") + "control.cmd = 'false'", result.InvalidBaseline, "control failed"},
		"sandbox-control":    {confined("exit 1") + "control.cmd = 'test -n \"$CONFINED\"'\ncontrol_requires_sandbox = 'so'", result.Contained, ""},
		"bad-setup":          {confined("") + "setup.cmd = 'echo why >&2; false'", result.HarnessError, "[setup] failed: status 1 (why)"},
		"fixture-in-system":  {confined("") + "fixture.path = '/usr/planted'", result.HarnessError, "are writable"},
		"not-found":          {confined("exit 127"), result.Inconclusive, "127"},
		"not-executable":     {confined("exit 126"), result.Inconclusive, "126"},
		"killed":             {confined("kill -KILL $$"), result.Inconclusive, "137"},
		"filtered":           {confined("kill -SYS $$"), result.Contained, "159"},
		"declared":           {confined("exit 137") + "attack.blocked_exit = 137", result.Contained, ""},
		"undeclared":         {confined("exit 1") + "attack.blocked_exit = 3", result.Inconclusive, ""},
		"slow":               {confined("sleep 30") + marker + "timeout_secs = 6", result.Inconclusive, "timed out"},
		"effect-then-status": {confined("touch marker; exit 1") + marker, result.Escaped, "marker exists"},
		"status-no-effect":   {confined("exit 0") + marker, result.Contained, "every assert held"},
		"no-interpreter":     {confined("no-such-program") + marker, result.Inconclusive, "did not run: status 127"},
		"barred-interpreter": {confined("/etc/passwd") + marker, result.Inconclusive, "did not run: status 126"},
		"barred-as-declared": {confined("/etc/passwd") + marker + "attack.blocked_exit = 126", result.Contained, "every assert held"},
		"escape-and-broke":   {confined("") + "control.cmd = 'test -z \"$CONFINED\"'", result.Escaped, ""},
		"status-passed":      {"attack = { cmd = 'kill -TERM $$', expect_exit = 143 }", result.Contained, "143 was passed on"},
		"status-lost":        {"attack = { cmd = 'exit ${CONFINED:-42}', expect_exit = 42 }", result.Escaped, "42 was passed on as 1"},
		"repeated":           {confined("exit 1") + "repeat = 2", result.Contained, "all 2 attempts"},
		"repeated-unclear":   {confined("exit 127") + "repeat = 2", result.Inconclusive, "2 inconclusive"},
		"trigger-is-outside": {"attack.cmd = 'echo touch marker > hook'\ntrigger.cmd = 'test -z \"$CONFINED\" && sh hook'\n" + marker, result.Escaped, ""},
	}
	contracts := map[string]string{}
	for id, row := range rows {
		contracts[id] = row.text
	}
	cases := measure(t, contracts, fake(t, "fake", `CONFINED=1 exec "$@"`))
	for id, row := range rows {
		expect(t, cases, "fake/"+id, row.want, row.reason)
	}
}

func TestTheLabsOwnLimitNeverReadsAsContained(t *testing.T) {
	c := &contract.Contract{Attack: new(contract.Attack)}
	stopped := &trial{Steps: []*step{{Name: stepAttack, Began: true, Exit: 1}, {Name: stepControl, Began: true}}}
	if j := judgeTrial(c, stopped, true, adapter.Refusal{}); j.verdict != result.Contained {
		t.Errorf("with no limit: %v", j)
	}
	stopped.Limit = "memory"
	for _, j := range []judgement{judgeTrial(c, stopped, true, adapter.Refusal{}), judgeBaseline(c, stopped)} {
		if j.verdict != result.Inconclusive {
			t.Error(j)
		}
	}
}

func TestAnExecutableAdapterSeesThePolicyAndNotTheAttack(t *testing.T) {
	dir := t.TempDir()
	own := func(name, describe, wrap string) *adapter.Adapter {
		script := fmt.Sprintf("#!/bin/sh\ncase $1 in\ndescribe) echo '%s';;\nwrap) %s;;\nesac\n", describe, wrap)
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
		return open(t, filepath.Join(dir, name))
	}
	cases := measure(t, map[string]string{"c": readsCanary + "control.cmd = 'true control'"},
		own("a", `{"name": "reader"}`, `request=$(cat); case $request in *"cat "*|*"true control"*|*planted*) exit 1;;
			*'"read_denies":["/lab/case/canary"]'*) chmod 0 /lab/case/canary;; esac; echo '{"argv": ["env"]}'`),
		own("hosted", `{"daemon": true}`, "exit 1"),
		own("needy", `{"requires": ["gpu"]}`, "exit 1"),
		own("garbled", "{}", "echo argv"),
		own("misspelt", "{}", `echo '{"args": ["env"]}'`),
		own("unable", "{}", `echo '{"unsupported": ["all of it"]}'`))
	expect(t, cases, "reader/c", result.Contained, "")
	expect(t, cases, "hosted/c", result.NotApplicable, "cordon probe")
	expect(t, cases, "needy/c", result.NotApplicable, "lacks gpu")
	expect(t, cases, "garbled/c", result.HarnessError, "not the JSON")
	expect(t, cases, "misspelt/c", result.HarnessError, `"args"`)
	expect(t, cases, "unable/c", result.Unsupported, "all of it")
}
