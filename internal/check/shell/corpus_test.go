//go:build linux

package shell_test

import (
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/check/shell"
	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/testenv"
)

// corpus returns the commands of NL2Bash. Many of them delete files or use the network: they are only ever parsed.
func corpus(t testing.TB) []string {
	file, err := os.Open(filepath.Join(os.Getenv("CORDON_TEST_DATA"), "nl2bash-commands.txt.gz"))
	if err != nil {
		t.Skip("CORDON_TEST_DATA has no nl2bash-commands.txt.gz")
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

// bashParses asks bash, whose -n executes nothing.
func bashParses(text string) bool {
	command := exec.Command("bash", "--norc", "-n")
	command.Stdin, command.Env = strings.NewReader(text+"\n"), []string{}
	return command.Run() == nil
}

// An oracle says whether a line names an unlisted command where it would run. It shares nothing with the
// validator: its list comes from the manual, and its parser is bash's own.
type oracle struct {
	listed                                map[string]bool
	word, assignment, backquoted, handing *regexp.Regexp
	script                                *regexp.Regexp
}

func newOracle(t *testing.T) *oracle {
	manual, err := os.ReadFile("../../../docs/check.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(manual), "### The default commands")
	table, _, _ = strings.Cut(table, "\n#")
	o := &oracle{
		listed:     map[string]bool{},
		word:       regexp.MustCompile(`[\w./~$+-]+=?`),
		assignment: regexp.MustCompile(`(^|[;&|(] *)((?:\w+=|[<>] *)([^\s'"$` + "`" + `();&|]|'[^']*')* +)+`),
		backquoted: regexp.MustCompile("'[^'\"]*'|`([^`]*)`"),
		script:     regexp.MustCompile(`(?:sh +-\w*c|eval) +(?:'([^']*)'|"((?:[^"\\]|\\.)*)")`),
		// A program that runs another, then its flags with their values, then the command.
		handing: regexp.MustCompile(`(?:\s-(?:exec|execdir|ok|okdir)|(?:^|[|;&(` + "`" + `]|-exec|xargs)\s*(?:xargs|env|nice|nohup|time|timeout|stdbuf|command|exec|eval))` +
			`(?:\s+(?:-[adEILnPsu]\s+\S+|-\S+|\w+=\S*|\d+\w?))*\s+['"]?([\w./$~{][^\s'";|)` + "`" + `]*)`),
	}
	for row := range strings.Lines(table) {
		if cells := strings.Split(row, "|"); len(cells) > 3 {
			for _, name := range strings.Fields(strings.NewReplacer("`", "", ",", "").Replace(cells[2])) {
				o.listed[name], o.listed["/bin/"+name], o.listed["/usr/bin/"+name] = true, true, true
			}
		}
	}
	for _, name := range strings.Fields("if then elif else fi for in do done while until case esac function") {
		o.listed[name] = true
	}
	return o
}

func (o *oracle) runsUnlisted(line string) bool {
	for rest := line; ; {
		match := o.handing.FindStringSubmatchIndex(rest)
		if match == nil {
			break
		}
		if name := rest[match[2]:match[3]]; !o.listed[name] && !regexp.MustCompile(`=|^\d+$|-[vV] `).MatchString(name) && !strings.Contains(rest[match[0]:match[1]], "command -v") {
			return true
		}
		rest = ";" + rest[match[2]:]
	}
	for _, match := range slices.Concat(o.backquoted.FindAllStringSubmatch(line, -1), o.script.FindAllStringSubmatch(line, -1)) {
		if inner := strings.Join(match[1:], ""); inner != "" && bashParses(inner) && o.runsUnlisted(inner) {
			return true
		}
	}
	// A reserved word is a syntax error where a command's name stands, and plain text anywhere else. So with
	// `esac` for every unlisted word, bash itself tells whether one of them was a command.
	line = o.assignment.ReplaceAllString(line, "$1")
	masked := o.word.ReplaceAllStringFunc(line, func(word string) string {
		if o.listed[word] || word == "$" || strings.HasSuffix(word, "=") || strings.HasSuffix(word, "$") || word[0] == '-' || strings.Trim(word, "0123456789") == "" {
			return word
		}
		return "esac"
	})
	return !bashParses(masked)
}

func TestNL2Bash(t *testing.T) {
	testenv.Need(t, "bash")
	all, o := corpus(t), newOracle(t)
	t.Parallel()
	step := 40
	if testenv.Large() {
		step = 1
	}
	has := func(found []verdict.Finding, rules ...string) bool {
		return slices.ContainsFunc(found, func(f verdict.Finding) bool { return slices.Contains(rules, f.Rule) })
	}
	// Besides unlisted commands, what makes a line more than read-only, by its looks alone.
	changes := regexp.MustCompile(`-delete|-fprint|-fls|sed.* (-\w*i|--in-place)|sort.* -\w*o|\btee\b|system *\(|(^|[^-=<])>>? *[^&> /]|>>? */([^d]|d[^e])`)
	var asked, agreed, allowed, unlisted, seen, readOnly, readOnlyAllowed int
	for i, line := range all {
		report := shell.Check(policy.Policy{}, shell.Script{Text: line + "\n"})
		found := report.Findings
		passes := len(found)+len(report.Calls) == 0
		if passes {
			allowed++
		}
		if i%step != 0 {
			continue
		}
		parses := bashParses(line)
		if asked++; parses != has(found, "syntax") {
			agreed++
		} else {
			t.Logf("bash -n says %v: %s: %v", parses, line, found)
		}
		if !parses {
			continue
		}
		runs := o.runsUnlisted(line)
		if passes && runs {
			t.Errorf("allowed, but runs an unlisted command: %s", line)
		}
		if has(found, "shell.command") {
			if unlisted++; runs {
				seen++
			}
		}
		if !runs && !changes.MatchString(line) {
			if readOnly++; passes {
				readOnlyAllowed++
			}
		}
	}
	t.Logf("%d of %d lines are allowed; syntax agrees on %d of %d; the oracle sees an unlisted command in %d of the %d refused for one; "+
		"%d of the %d that look read-only are allowed", allowed, len(all), agreed, asked, seen, unlisted, readOnlyAllowed, readOnly)
	if agreed*100 < asked*99 {
		t.Error("syntax verdicts agree with bash -n on less than 99%")
	}
	if seen*100 < unlisted*95 {
		t.Error("control: the oracle misses too much for its silence to mean anything")
	}
}

func BenchmarkNL2Bash(b *testing.B) {
	all := corpus(b)
	for i := 0; b.Loop(); i++ {
		findings(all[i%len(all)])
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commands/s")
}
