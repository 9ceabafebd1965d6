package repair

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/service/job"
)

func (l *loop) prepareRuns() error {
	languages := job.Builtin()
	l.runner = &job.Runner{Policy: l.Policy, Languages: languages, Notify: l.Notify}
	l.runner.Policy.Check = false // the code has been checked by then, and a run's check would also judge our own command line
	l.runsAs = l.Lang
	switch l.Lang {
	case "sql":
		l.runsAs, l.Name = "", cmp.Or(l.Name, "main.sql")
	case "ts":
		l.runsAs, l.Name = "js", cmp.Or(l.Name, "main.ts")
		l.runner.Policy.Env = append([]string{"NODE_OPTIONS=--enable-source-maps"}, l.Policy.Env...) // so that a trace has the model's lines
	}
	// The allowlists and second opinions are for the model's code. The test is the operator's, and is only confined.
	l.tester = &job.Runner{Policy: l.runner.Policy, Languages: languages, Notify: l.Notify}
	l.tester.Policy.Checks, l.tester.Policy.AllowCommands = cordon.Checks{}, nil
	if l.runsAs != "" {
		language, err := languages.Lookup(l.runsAs)
		if err != nil {
			return err
		}
		l.Name = cmp.Or(l.Name, language.File)
		if language.Check != "" && len(l.Policy.Checks.SecondOpinions) > 0 { // every attempt would be refused, and paid for
			return advice.Input(errors.New("a second opinion would be shown the compiler's command and not the code"), "leave it out for %s", l.Lang)
		}
		if len(l.Policy.AllowCommands) > 0 { // the kernel must let the interpreter start
			if len(language.Compile) > 0 {
				return advice.Input(errors.New("a list of allowed commands would stop the compiler"), "leave the list out for %s", l.Lang)
			}
			l.runner.Policy.AllowCommands = append(slices.Clip(l.Policy.AllowCommands), language.Run[0])
		}
	}
	l.Name = path.Clean(l.Name)
	return l.tester.Validate(job.Job{Command: []string{"sh"}, Files: l.workspace("", l.Files, l.TestFiles), Fetch: l.Fetch})
}

// workspace puts sets of files together with the code. Of two files with one name, the later counts.
func (l *loop) workspace(code string, sets ...map[string]cordon.File) map[string]cordon.File {
	files := map[string]cordon.File{}
	for _, set := range sets {
		maps.Copy(files, set)
	}
	files[l.Name] = cordon.File{Content: []byte(code), Executable: l.Lang == "sh"}
	return files
}

func (a *attempt) execute(ctx context.Context) error {
	entry := a.Name
	if a.runsAs == "js" {
		if entry, a.derived = a.forNode(); a.record.Failed != "" {
			return nil
		}
	}
	ran, err := a.start(ctx, a.runner, job.Job{Language: a.runsAs, Entry: entry, Files: a.workspace(a.code, a.Files, a.derived), Stdin: a.Stdin, Fetch: a.Fetch})
	switch {
	case err != nil:
		return err
	case ran.Run == nil:
		a.failRun(StepCompile, "The compiler", ran.Compile)
	case ran.Compile == nil && ran.Run.ExitCode == cordon.ExitNotExecutable && ran.Run.Error != "": // no other code would fare better
		return errors.New("start the interpreter: " + ran.Run.Error)
	case ran.Run.Outcome == cordon.OutputCut:
		a.failRun(StepSize, "The program", ran.Run)
	case !job.Succeeded(ran.Run):
		a.failRun(StepRun, "The program", ran.Run)
	default:
		a.output, a.written = ran.Run.Stdout, ran.Run.Files
	}
	return nil
}

// test gets a sandbox of its own, so that the program cannot have changed the test or left a process behind.
func (a *attempt) test(ctx context.Context) error {
	if a.Test == "" {
		return nil
	}
	j := job.Job{
		Command: []string{"sh", "-c", a.Test}, Stdin: a.output, Files: a.workspace(a.code, a.written, a.Files, a.TestFiles, a.derived),
		Language: a.runsAs,                                                    // for its variables and its build cache
		Timeout:  cmp.Or(max(a.Policy.Timeout, 0), job.DefaultCompileTimeout), // it may well compile
	}
	ran, err := a.start(ctx, a.tester, j)
	if err == nil && !job.Succeeded(ran.Run) {
		a.failRun(StepTest, "The test", ran.Run)
	}
	return err
}

func (a *attempt) start(ctx context.Context, runner *job.Runner, j job.Job) (*job.Result, error) {
	ran, err := runner.Run(ctx, j)
	if err != nil {
		return nil, err
	}
	for _, step := range []*cordon.Result{ran.Compile, ran.Run} {
		if step != nil {
			a.record.Runs = append(a.record.Runs, step.ID)
		}
	}
	if ran.Last().Outcome == cordon.Killed { // whoever stopped it wants no further attempt
		return nil, cmp.Or(context.Cause(ctx), errors.New("the attempt's run was killed"))
	}
	return ran, nil
}
