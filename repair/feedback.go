package repair

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/escape"
)

// What is sent back of a stream: its start, and more of its end, where errors are.
const (
	quotedHead = 1000
	quotedTail = 3000
	maxListed  = 20
)

// secrets lists what must not reach a model. It goes beyond what a sandbox is given, since a given file or a database can
// hold the same value as one of the caller's variables.
func (l *loop) secrets() []string {
	values := slices.Concat(l.Secrets, audit.SecretsOf(l.Policy))
	if database, err := url.Parse(l.SQL.Database); err == nil {
		password, _ := database.User.Password()
		values = append(values, password, database.Query().Get("password"))
	}
	return values
}

// fail ends an attempt. The headline is one line, and empty details are left out.
func (a *attempt) fail(step Step, headline string, details ...string) {
	parts := append([]string{escape.Line(a.masker.String(headline))}, details...)
	a.record.Failed, a.record.Feedback = step, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func (a *attempt) refuse(step Step, headline string, findings []cordon.Finding) {
	var lines []string
	for i, finding := range findings {
		finding.Message, finding.Fix = a.masker.String(finding.Message), a.masker.String(finding.Fix)
		if a.record.Findings = append(a.record.Findings, finding); i < maxListed {
			lines = append(lines, finding.Lines()...)
		}
	}
	a.fail(step, headline+": "+shorten(a.record.Findings[0].Message, 200, 0), a.quote("Findings", strings.Join(lines, "\n")))
}

func (a *attempt) failRun(step Step, who string, result *cordon.Result) {
	var how string
	switch result.Outcome {
	case cordon.Exited:
		how = fmt.Sprintf("exited with status %d", result.ExitCode)
	case cordon.Signaled:
		how = fmt.Sprintf("was ended by signal %d", result.ExitCode-128)
	case cordon.TimedOut:
		how = "ran out of time"
	case cordon.OutputCut:
		how = "printed too much"
	case cordon.Refused:
		how = "was refused"
	default:
		how = "went over its limit of " + string(result.Outcome)
	}
	denied := []string{result.Error}
	for _, denial := range result.Denials[:min(len(result.Denials), maxListed)] {
		denied = append(denied, denial.Target+": "+denial.Rule)
	}
	a.fail(step, who+" "+how+".", a.quote("The sandbox says", strings.Join(denied, "\n")),
		a.quote("Standard error", string(result.Stderr)), a.quote("Standard output", string(result.Stdout)))
}

// quote shows hostile text as data: masked before it is cut, so that no piece of a secret is left; with its invisible
// characters spelled out; and in a fence that it cannot close.
func (a *attempt) quote(title, text string) string {
	text = strings.Trim(strings.ReplaceAll(a.masker.String(text), "\r\n", "\n"), "\n")
	if text == "" {
		return ""
	}
	lines := strings.Split(shorten(text, quotedHead, quotedTail), "\n")
	for i, line := range lines {
		lines[i] = escape.Line(line)
	}
	text = strings.Join(lines, "\n")
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return title + ":\n" + fence + "\n" + text + "\n" + fence
}

func shorten(text string, head, tail int) string {
	if len(text) <= head+tail {
		return text
	}
	return fmt.Sprintf("%s [%d bytes left out] %s", strings.ToValidUTF8(text[:head], ""), len(text)-head-tail, strings.ToValidUTF8(text[len(text)-tail:], ""))
}
