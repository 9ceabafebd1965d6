package job

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

// The time limits of a job for which neither it nor the Runner sets one.
const (
	DefaultTimeout        = 10 * time.Second
	DefaultCompileTimeout = time.Minute
)

// Runner runs jobs, any number at once. Set its fields before the first job, and do not copy it.
type Runner struct {
	// Policy confines every job. Its Timeout, if set, is both the default and the most that a job can ask for.
	Policy cordon.Policy
	// Languages is required.
	Languages *Table
	// CompileTimeout is the most that a compiler gets. Zero means DefaultCompileTimeout.
	CompileTimeout time.Duration
	// Notify, if set, hears of slow work that is done once, such as filling a build cache.
	Notify func(line string)

	located, warmed memo
}

// Run builds and runs a job. Whatever its code does is a Result. For a mistake in the job, advice.IsInput
// holds for the error; for a language that is not installed, it wraps ErrNoToolchain. Cancelling ctx kills the job.
func (r *Runner) Run(ctx context.Context, j Job) (*Result, error) {
	s, err := r.prepare(j)
	if err != nil {
		return nil, err
	}
	if err := r.warm(ctx, s.language); err != nil {
		return nil, err
	}
	result := &Result{}
	if len(j.Command) > 0 {
		if result.Run, err = r.start(ctx, r.runPolicy(j), s, j.Command, j.Stdin, j.Fetch); err != nil {
			return nil, err
		}
		result.Verdict = judge(result.Run, true, j.ExpectStdout)
		return result, nil
	}
	if result.Run, err = r.check(ctx, j, s); err != nil {
		return nil, err
	} else if result.Run != nil {
		result.Verdict = Verdict(cordon.Refused)
		return result, nil
	}
	if len(s.language.Compile) > 0 {
		if result.Compile, err = r.compile(ctx, j, s); err != nil {
			return nil, err
		}
		if !Succeeded(result.Compile) {
			result.Verdict = CompileError
			if result.Compile.Outcome == cordon.Killed || result.Compile.Outcome == cordon.Refused {
				result.Verdict = Verdict(result.Compile.Outcome)
			}
			return result, nil
		}
	}

	stdin, fetch := j.Stdin, j.Fetch
	if s.language.wantsProof() {
		var random [16]byte
		rand.Read(random[:])
		s.proof = hex.EncodeToString(random[:])
		fetch = append(slices.Clip(fetch), s.proof)
	}
	if s.language.Stdin != "" {
		stdin = append([]byte(s.expand([]string{s.language.Stdin})[0]), stdin...)
	}
	if result.Run, err = r.startTool(ctx, r.runPolicy(j), s, s.language.Run, stdin, fetch); err != nil {
		return nil, err
	}
	finished := s.proof == "" || len(result.Run.Files[s.proof].Content) > 0
	if s.language.NoTests != "" && bytes.Contains(result.Run.Stderr, []byte(s.language.NoTests)) {
		finished = false
	}
	delete(result.Run.Files, s.proof)
	result.Verdict = judge(result.Run, finished, j.ExpectStdout)
	return result, nil
}

// CheckSyntax parses a job's source file in a sandbox, and does not run it. The file parses if the result Succeeded.
func (r *Runner) CheckSyntax(ctx context.Context, j Job) (*cordon.Result, error) {
	s, err := r.prepare(j)
	if err != nil {
		return nil, err
	}
	if len(s.language.Syntax) == 0 {
		return nil, ErrNoSyntaxCheck
	}
	return r.startTool(ctx, r.compilePolicy(j), s, s.language.Syntax, nil, nil)
}

// Validate returns the error that Run would give for a mistake in the job, and starts nothing.
func (r *Runner) Validate(j Job) error {
	_, err := r.prepare(j)
	return err
}

// setting is what the steps of one job share.
type setting struct {
	language  *Language // empty for a plain command
	files     map[string]cordon.File
	source    string
	proof     string
	cpus      int
	keepCache bool
	checked   bool // the sources have passed the policy's check
}

func (r *Runner) prepare(j Job) (s *setting, err error) {
	s = &setting{cpus: cores(r.Policy)}
	switch {
	case j.Language != "":
		if s.language, err = r.Languages.Lookup(j.Language); err != nil {
			return nil, err
		}
	case j.Code != "" || j.Entry != "":
		return nil, advice.Input(errors.New("the job has code but no language"), `add one, such as "language": "python"`)
	case len(j.Command) == 0:
		return nil, advice.Input(errors.New("the job has nothing to run"), "give it a language and code, or a command")
	}
	for _, glob := range j.Fetch {
		if _, err := cleanName(glob); err != nil {
			return nil, err
		}
	}
	s.files, s.source, err = j.workspace(s.language)
	s.language = cmp.Or(s.language, &Language{})
	return s, err
}

func (l *Language) wantsProof() bool {
	has := func(text string) bool { return strings.Contains(text, "{proof}") }
	return has(l.Stdin) || slices.ContainsFunc(l.Run, has)
}

func (s *setting) expand(template []string) (args []string) {
	replacer := strings.NewReplacer("{file}", asOperand(s.source), "{stem}", strings.TrimSuffix(path.Base(s.source), path.Ext(s.source)),
		"{proof}", s.proof, "{cpus}", strconv.Itoa(s.cpus))
	for _, arg := range template {
		if arg != "{sources}" {
			args = append(args, replacer.Replace(arg))
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(s.files)) {
			if path.Dir(name) == path.Dir(s.source) && path.Ext(name) == path.Ext(s.source) {
				args = append(args, asOperand(name))
			}
		}
	}
	return args
}

// asOperand keeps a tool from taking a file's name for an option, or for a file of options.
func asOperand(name string) string {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "@") {
		return "./" + name
	}
	return name
}

// compile adds the compiler's outputs to the job's files.
func (r *Runner) compile(ctx context.Context, j Job, s *setting) (*cordon.Result, error) {
	result, err := r.startTool(ctx, r.compilePolicy(j), s, s.language.Compile, nil, s.expand(s.language.Outputs))
	if err != nil {
		return nil, err
	}
	if Succeeded(result) && len(s.language.Outputs) > 0 && len(result.Files) == 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("the compiler left no file that matches the outputs of %s, %q", s.language.Name, s.language.Outputs))
	}
	maps.Copy(s.files, result.Files)
	result.Files = nil
	return result, nil
}

func (r *Runner) runPolicy(j Job) cordon.Policy {
	p := r.Policy
	p.Timeout = atMost(cmp.Or(max(j.Timeout, 0), p.Timeout, DefaultTimeout), cmp.Or(p.Timeout, policy.DefaultTimeout))
	if j.Memory > 0 {
		p.Memory = atMost(j.Memory, cmp.Or(p.Memory, policy.DefaultMemory))
	}
	return j.tighten(p)
}

func (r *Runner) compilePolicy(j Job) cordon.Policy {
	p, most := r.Policy, cmp.Or(r.CompileTimeout, DefaultCompileTimeout)
	p.Timeout = atMost(cmp.Or(max(j.CompileTimeout, 0), most), most)
	return j.tighten(p)
}

func (j *Job) tighten(p cordon.Policy) cordon.Policy {
	if j.Tighten != nil {
		j.Tighten(&p)
	}
	return p
}

func atMost[T int64 | time.Duration](wanted, limit T) T {
	if limit == cordon.Unlimited {
		return wanted
	}
	return min(wanted, limit)
}

// startTool runs one of a language's commands.
func (r *Runner) startTool(ctx context.Context, p cordon.Policy, s *setting, template []string, stdin []byte, fetch []string) (*cordon.Result, error) {
	result, err := r.start(ctx, p, s, s.expand(template), stdin, fetch)
	// Only Cordon sets Error, so a program cannot claim this by its exit status.
	if err == nil && result.ExitCode == cordon.ExitNotFound && result.Error != "" && (path.IsAbs(template[0]) || !strings.Contains(template[0], "/")) {
		return nil, fmt.Errorf("%w for %s: %s", ErrNoToolchain, s.language.Name, result.Error)
	}
	return result, err
}

func (r *Runner) start(ctx context.Context, p cordon.Policy, s *setting, args []string, stdin []byte, fetch []string) (*cordon.Result, error) {
	p.Env, p.Check = environment(p, s.language), p.Check && !s.checked
	if !p.Check { // whose allowlist knows programs by name
		program := r.locate(ctx, args[0])
		if program != args[0] && slices.Contains(p.AllowCommands, args[0]) { // the kernel would take the name for the shim
			p.AllowCommands = append(slices.Clip(p.AllowCommands), program)
		}
		args = append([]string{program}, args[1:]...)
	}
	command := cordon.Command{Args: args, Scratch: &cordon.Scratch{Files: s.files, Fetch: fetch, Cache: s.language.Cache, KeepCache: s.keepCache}}
	if len(stdin) > 0 {
		command.Stdin = bytes.NewReader(stdin)
	}
	return cordon.Run(ctx, p, command)
}
