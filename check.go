package cordon

import (
	"context"

	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/policy"
)

type (
	// Checks holds the rules by which code is judged. Its zero value has the default allowlists.
	Checks = policy.Checks
	// CommandRule allows a command for some subcommands and flags only.
	CommandRule = policy.CommandRule
	// SecondOpinion names who must agree before a run starts: a person, a command or a model.
	SecondOpinion = policy.SecondOpinion

	// Verdict says whether code keeps to the allowlists. Allowed tells which, and String gives the
	// findings in words that a model can act on.
	Verdict = verdict.Verdict
	// Finding is one reason for a refusal: a rule, a place, a message and a fix.
	Finding = verdict.Finding
)

// Source is code to check: text, a command line, or files.
type Source struct {
	// Lang is "sh", "python", "js", "ts" or "go". If it is empty, the name, the #! line or the fence tells.
	Lang string
	// Code is the text to check, and Name what findings call it.
	Code, Name string
	// Reply takes Code, or the file at Path, as a model's reply, with fences and prose. Only the code in
	// it is judged, so run Verdict.Code and never the reply.
	Reply bool

	// Dir is the folder in which Code or Args would start, and find the files that they name. If it is
	// empty, Args start where a run would, and Code has no files: to run one is then refused.
	Dir string

	// Args, in place of Code, is a command line. It is checked with the code that it names, as
	// Policy.Check does for a run.
	Args []string
	// Path, in place of Code, is a file or a folder. Local imports are followed.
	Path string
	// Staged reads the files as the stage that Policy.Stage names has them, or the workspace's only stage.
	// With no Path and no Args, it checks the files that the stage changes.
	Staged bool
}

// Check parses code and compares it with the policy's allowlists, without running it. A refusal is a
// Verdict, and an error means that the code could not be judged. An allowed verdict is advice: run the
// code in a sandbox all the same.
//
// JavaScript and TypeScript are parsed in this process, so a file past the limits in docs/check-code.md,
// such as 64 KiB or 4,000 operators, is refused.
func Check(ctx context.Context, p Policy, s Source) (*Verdict, error) {
	verdicts, err := CheckAll(ctx, p, []Source{s})
	if err != nil {
		return nil, err
	}
	return verdicts[0], nil
}

// CheckAll is Check for many sources, with a verdict for each. For Python it is much quicker than a
// call for each, since one sandbox parses all the texts.
func CheckAll(ctx context.Context, p Policy, sources []Source) ([]*Verdict, error) {
	return checkAll(ctx, p, sources)
}
