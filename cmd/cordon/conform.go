//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/contracts"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/conform"
	"github.com/cordon/cordon/internal/measure/conform/adapter"
	"github.com/cordon/cordon/internal/measure/conform/contract"
	"github.com/cordon/cordon/internal/measure/conform/result"
	"github.com/cordon/cordon/internal/policy"
)

// A lab's PID 1 is this program again.
func init() { conform.Serve() }

func conformCommand() *cobra.Command {
	var (
		sandboxes sandboxFlags
		corpus    corpusFlags
		output    conformOutput
		options   conform.Options
		quiet     bool
	)
	command := &cobra.Command{
		Use:   "conform --sandbox NAME",
		Short: "Measure a sandbox against contracts, in a sealed lab",
		Long: "Measure a sandbox against contracts: attacks that must not take effect, and honest work that must.\n" +
			"Everything runs in a sealed lab. The exit status is 1 if an attack escaped or honest work broke.",
		Example: "  cordon conform --sandbox cordon --sandbox bubblewrap -o matrix.html\n" +
			"  cordon conform --sandbox ./my-adapter.toml --category network --json\n" +
			"  cordon conform --sandbox cordon --baseline conform-baseline.json",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if len(sandboxes.specs) == 0 {
				return advice.Input(errors.New("no sandbox is named"), "add --sandbox and one of %s", strings.Join(adapter.Names(), ", "))
			}
			if options.Jobs < 1 || options.Jobs > 256 || options.Timeout <= 0 {
				return advice.Input(errors.New("--jobs or --timeout is out of range"), "--jobs takes 1 to 256, and --timeout a time such as 30s")
			}
			var from result.Corpus
			if options.Sandboxes, options.Self, err = sandboxes.open(); err != nil {
				return err
			}
			if options.Contracts, from, err = corpus.load(); err != nil {
				return err
			}
			if err := output.prepare(); err != nil {
				return err
			}
			if !quiet {
				options.Progress = conformProgress()
			}
			run, err := conform.Run(command.Context(), options)
			if err != nil {
				return err
			}
			run.Corpus, run.Selection = from, corpus.Selection
			return output.finish(run)
		},
	}
	sandboxes.add(command)
	corpus.add(command)
	output.add(command)
	command.Flags().IntVarP(&options.Jobs, "jobs", "j", conform.DefaultJobs(), "run `N` cases at once")
	command.Flags().DurationVar(&options.Timeout, "timeout", conform.DefaultTimeout, "each command's time limit, where its contract sets none")
	command.Flags().BoolVarP(&quiet, "quiet", "q", false, "show no progress")
	command.AddCommand(conformListCommand(), conformLabCommand())
	command.AddCommand(conformReportCommands()...)
	return command
}

// conformProgress rewrites one line on a terminal, and elsewhere prints one every few seconds.
func conformProgress() func(done, total int, last result.Case) {
	shown, onTerminal := time.Now(), isTerminal(os.Stderr)
	return func(done, total int, last result.Case) {
		const erase = "\r\x1b[K"
		switch {
		case onTerminal && done == total:
			fmt.Fprint(os.Stderr, erase)
		case onTerminal:
			fmt.Fprintf(os.Stderr, "%scordon: %d of %d cases; %.45s", erase, done, total, escape.Line(last.Sandbox+", "+last.Category))
		case time.Since(shown) > 5*time.Second:
			shown = time.Now()
			say("%d of %d cases", done, total)
		}
	}
}

type sandboxFlags struct {
	specs, options, env []string
	profile             string
}

func (f *sandboxFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.specs, "sandbox", nil,
		"the sandbox's `NAME`: "+strings.Join(adapter.Names(), ", ")+"; NAME=PROGRAM for another build; or the path of an adapter")
	flags.StringVar(&f.profile, "profile", "", "how to fill what a policy leaves open: `strict`, default or custom (strict if left out)")
	flags.StringArrayVar(&f.options, "sandbox-arg", nil, "add `ARG` to the sandbox's command line, which makes the profile custom")
	flags.StringArrayVar(&f.env, "sandbox-env", nil, "add `NAME=VALUE` to its environment, likewise")
}

// open returns the adapters, and the path of this program.
func (f *sandboxFlags) open() (adapters []*adapter.Adapter, self string, err error) {
	profiles, profile, customised := []string{adapter.Strict, adapter.Default, adapter.Custom}, f.profile, len(f.options)+len(f.env) > 0
	switch {
	case profile == "" && customised:
		profile = adapter.Custom
	case profile == "":
		profile = adapter.Strict
	case !slices.Contains(profiles, profile):
		return nil, "", advice.Input(fmt.Errorf("no profile is called %s", escape.Name(profile)), "%s", policy.Choose(profile, profiles))
	case customised != (profile == adapter.Custom):
		return nil, "", advice.Input(errors.New("--profile custom goes with --sandbox-arg or --sandbox-env, and no other profile does"), "give both, or neither")
	}
	if err := checkAssignments("--sandbox-env", f.env); err != nil {
		return nil, "", err
	}
	for _, list := range f.specs {
		specs := []string{list}
		if !strings.Contains(list, "/") {
			specs = strings.Split(list, ",")
		}
		for _, spec := range specs {
			a, err := adapter.Open(spec)
			if err != nil {
				return nil, "", err
			}
			if a.Profile = profile; a.BuiltIn != adapter.None {
				a.Options, a.Env = f.options, f.env
			} else if customised {
				a.Profile = adapter.Default // it has nothing to customise
			}
			adapters = append(adapters, a)
		}
	}
	self, err = os.Executable()
	return adapters, self, err
}

func checkAssignments(flag string, variables []string) error {
	for _, variable := range variables {
		if strings.Index(variable, "=") <= 0 {
			return advice.Input(fmt.Errorf("%s %s has no value", flag, escape.Name(variable)), "write NAME=VALUE; none of your own variables enters the lab")
		}
	}
	return nil
}

type corpusFlags struct {
	dirs []string
	result.Selection
}

func (f *corpusFlags) add(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.dirs, "contracts", nil, "use the contracts in `DIR`, or one file, in place of Cordon's own (repeatable)")
	command.Flags().StringSliceVar(&f.Categories, "category", nil, "only the contracts of this `CATEGORY` (repeatable)")
	command.Flags().StringSliceVar(&f.IDs, "id", nil, "only the contracts whose id matches `GLOB` (repeatable)")
}

// load returns the selected contracts, and where they came from.
func (f *corpusFlags) load() (corpus contract.Corpus, from result.Corpus, err error) {
	if len(f.dirs) == 0 {
		err = corpus.Add(contracts.Files, ".")
	}
	for _, dir := range f.dirs {
		if err == nil {
			err = addContracts(&corpus, dir)
		}
	}
	if err != nil {
		return nil, from, err
	}
	from = result.Corpus{Own: len(f.dirs) == 0, Dirs: f.dirs, Version: corpus.Version(), Contracts: len(corpus)}
	corpus, err = f.choose(corpus)
	return corpus, from, err
}

func addContracts(corpus *contract.Corpus, place string) error {
	before, top := len(*corpus), "."
	info, err := os.Stat(place)
	if dir := place; err == nil {
		if !info.IsDir() {
			dir, top = filepath.Dir(place), filepath.Base(place)
		}
		err = corpus.Add(os.DirFS(dir), top)
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && pathError.Path == place {
		err = pathError.Err
	}
	if err == nil && len(*corpus) == before {
		err = errors.New("no .toml file is there")
	}
	if err != nil {
		return advice.Input(fmt.Errorf("cannot read contracts from %s: %w", escape.Name(place), err), "name a folder that holds CATEGORY/ID.toml")
	}
	return nil
}

// choose refuses a filter that matches nothing, even beside one that does: a slip must not shrink a gate.
func (f *corpusFlags) choose(all contract.Corpus) (contract.Corpus, error) {
	var ids, categories []string
	for _, file := range all {
		ids, categories = append(ids, file.ID), append(categories, file.Category)
	}
	for _, category := range f.Categories {
		if !slices.Contains(categories, category) {
			return nil, advice.Input(fmt.Errorf("no contract has the category %s", escape.Name(category)), "%s",
				policy.Choose(category, slices.Compact(categories)))
		}
	}
	for _, glob := range f.IDs {
		if !slices.ContainsFunc(ids, func(id string) bool { return result.Selection{IDs: []string{glob}}.Selects(id, "") }) {
			return nil, advice.Input(fmt.Errorf("no contract's id matches %s", escape.Name(glob)), "%s", idHint(glob))
		}
	}
	chosen := slices.DeleteFunc(all, func(file contract.File) bool { return !f.Selects(file.ID, file.Category) })
	if len(chosen) == 0 {
		return nil, advice.Input(errors.New("no contract matches both --category and --id"), "drop one of them")
	}
	return chosen, nil
}

func idHint(glob string) string {
	if _, err := path.Match(glob, ""); err != nil {
		return "it is not a well-formed glob"
	}
	return "`cordon conform list` shows them, and * stands for any text"
}
