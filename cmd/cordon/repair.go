//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/policy/load"
	"github.com/cordon/cordon/repair"
)

type repairOptions struct {
	task      repair.Task
	model     model.Config
	maxTokens int
	policy    *load.Flags
	inputs    repairInputs

	output                  string
	json, showOutput, quiet bool
	usage                   model.Usage
}

func repairCommand() *cobra.Command {
	var o repairOptions
	command := &cobra.Command{
		Use:   "repair --task TEXT --lang L (--model-url URL --model NAME | --model-command CMD) [flags]",
		Short: "Ask a model for code until it passes",
		Long: "Ask a model for code, check it, run it in a sandbox, validate the result, and send back what failed, with secrets masked.\n" +
			"The code that passed goes to stdout. The key is read from $" + model.KeyVariable + ", $OPENAI_API_KEY or $ANTHROPIC_API_KEY.\n\n" +
			"The exit status is 0 if an attempt passed, 1 if none did, 2 for bad usage, and 3 if the model or Cordon failed.",
		Example: "  cordon repair --lang python --task 'Define slugify(text)' --test 'python3 test_slug.py' \\\n" +
			"      --model-url http://localhost:8000/v1 --model qwen3-coder -o slug.py\n" +
			"  cordon repair --lang sql --task 'Revenue by month' --db shop.db --allow-table orders --model-command 'llm -m local'",
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
		PreRunE:               refuseEmpty("test", "schema"),
		RunE:                  func(command *cobra.Command, _ []string) error { return o.run(command.Context()) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.task.Text, "task", "", "ask for code that does `TEXT`; - reads it from stdin")
	flags.StringVar(&o.task.Lang, "lang", "", "ask in the language `L`: sh, python, js, ts, go or sql")
	flags.IntVar(&o.task.Attempts, "attempts", repair.DefaultAttempts, "stop after `N` attempts")

	flags.StringVar(&o.model.URL, "model-url", "", "ask the API at `URL`")
	flags.StringVar(&o.model.Model, "model", "", "ask the model `NAME`")
	flags.StringVar(&o.model.Command, "model-command", "", "ask the shell command `CMD`, which reads the conversation and prints a reply")
	flags.StringVar((*string)(&o.model.API), "model-api", "", "speak the `API` openai or anthropic (default: as the URL suggests)")
	flags.StringVar(&o.model.KeyEnv, "model-key-env", "", "read the key from the variable `NAME`")
	flags.DurationVar(&o.model.Timeout, "model-timeout", model.DefaultTimeout, "wait this `TIME` for each reply")
	flags.IntVar(&o.model.Retries, "model-retries", model.DefaultRetries, "try a request again `N` times after a rate limit or an outage")
	flags.IntVar(&o.maxTokens, "max-tokens", 0, "limit each reply to `N` tokens")

	flags.StringVar(&o.task.Test, "test", "", "require that the shell command `CMD` succeeds, given the code's file and its output on stdin")
	flags.StringVar(&o.inputs.schema, "schema", "", "require that the output fits the JSON Schema in `FILE`")
	flags.IntVar(&o.task.MaxBytes, "max-bytes", 0, "require that the output has at most `N` bytes (default: no limit, as with 0)")
	flags.StringArrayVar(&o.inputs.files, "file", nil, "put a copy of the file or folder `PATH` beside the code")
	flags.StringVar(&o.inputs.stdin, "stdin", "", "give the code `FILE` as its input")
	flags.StringArrayVar(&o.task.Fetch, "fetch", nil, "show the test the files that the code wrote and that match `GLOB`")
	flags.StringVar(&o.task.Name, "name", "", "call the code's file `NAME` (default: as -o, else main.py and so on)")

	flags.StringVar(&o.task.SQL.Dialect, "dialect", "", "for sql: the `DIALECT`, sqlite or postgres (default: as --db suggests)")
	flags.StringVar(&o.task.SQL.Database, "db", "", "for sql: run on the file or URL `DB` (default: $CORDON_SQL_DB)")
	flags.StringArrayVar(&o.inputs.tables, "allow-table", nil, "for sql: allow the table `NAME`; repeat it, or use commas")
	flags.StringArrayVar(&o.task.SQL.Functions, "allow-function", nil, "for sql: allow the function `NAME`")
	flags.IntVar(&o.task.SQL.MaxRows, "max-rows", 0, "for sql: require at most `N` rows (default 1000)")

	flags.StringVarP(&o.output, "output", "o", "", "write the code that passed to `FILE`")
	flags.BoolVar(&o.showOutput, "show-output", false, "print what the code printed, in place of the code")
	flags.BoolVar(&o.json, "json", false, "print the result and the history as JSON")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "print no progress and no history")
	o.policy = load.AddFlags(flags)
	hideFlags(flags, "writes", "stage", "fresh", "copy", "export", "writable", "protect", "fail-on") // an attempt has no stage
	timeout := flags.Lookup("timeout")
	timeout.Usage, timeout.DefValue = "stop the code, and its test, after `DURATION` (default 10s, and 1m for the test)", ""
	return command
}

func (o *repairOptions) run(ctx context.Context) error {
	switch {
	case o.task.Text == "" || o.task.Lang == "":
		return advice.Input(errors.New("repair needs --task and --lang"), "see `cordon repair --help`")
	case o.model.URL == "" && o.model.Command == "":
		return advice.Input(errors.New("no model is set"), "give --model-url and --model, or --model-command")
	case o.task.Attempts < 1:
		return advice.Input(errors.New("--attempts is below 1"), "give the most replies to ask for")
	case o.model.Retries == 0:
		o.model.Retries = -1
	}
	if !o.quiet {
		o.task.Notify = func(line string) { say("%s", line) }
		o.model.Notify = o.task.Notify
	}
	client, err := model.New(o.model)
	if err != nil {
		return err
	}
	o.task.Secrets = []string{client.Key()}
	if err := o.readInputs(); err != nil {
		return err
	}
	ctx, stop := untilToldToEnd(ctx)
	defer stop()
	result, err := repair.Run(ctx, o.task, o.generator(client))
	if result == nil {
		return err
	}
	if err = cmp.Or(o.report(result, err), err); err == nil && !result.Passed {
		return errFinding
	}
	return err
}

func (o *repairOptions) generator(client *model.Client) repair.Generator {
	return func(ctx context.Context, prompt repair.Prompt) (string, error) {
		request := model.Request{System: prompt.System, MaxTokens: o.maxTokens}
		for _, message := range prompt.Messages {
			request.Messages = append(request.Messages, model.Message{Role: model.Role(message.Role), Text: message.Text})
		}
		reply, err := client.Complete(ctx, request)
		if err != nil {
			return "", err
		}
		o.usage = o.usage.Add(reply.Usage)
		if reply.Stop == model.StopLength { // half a program can still parse and exit with 0
			return "", advice.Hint(errors.New("the model's reply was cut off at its limit of tokens"), "raise --max-tokens, or ask for less")
		}
		return reply.Text, nil
	}
}

func (o *repairOptions) report(result *repair.Result, failure error) error {
	var saved error
	if result.Passed && o.output != "" {
		saved = os.WriteFile(o.output, []byte(result.Code), 0o666)
	}
	switch {
	case o.json:
		report := struct {
			*repair.Result
			Usage model.Usage `json:"usage"`
			Error string      `json:"error,omitempty"`
		}{Result: result, Usage: o.usage}
		if failure != nil {
			report.Error = failure.Error()
		}
		return errors.Join(saved, printJSON(os.Stdout, report))
	case !result.Passed:
		o.printHistory(result, failure)
	case o.showOutput:
		return errors.Join(saved, printUntrusted(result.Output))
	case o.output == "" || saved != nil: // code that was paid for is never lost
		return errors.Join(saved, printUntrusted(result.Code))
	}
	return saved
}

func (o *repairOptions) printHistory(result *repair.Result, failure error) {
	for i, attempt := range result.Attempts {
		if !o.quiet {
			say("attempt %d, which failed at %s:", i+1, attempt.Failed)
			fmt.Fprint(os.Stderr, escapeEachLine("    ", strings.TrimRight(attempt.Code, "\n")+"\n\n"+attempt.Feedback))
		}
	}
	if failure == nil {
		say("no attempt passed, out of %d; raise --attempts or make the task clearer", len(result.Attempts))
	}
}

// printUntrusted prints text exactly, unless it goes to a terminal.
func printUntrusted(text string) error {
	if isTerminal(os.Stdout) {
		text = escapeEachLine("", text)
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}

func escapeEachLine(indent, text string) string {
	var escaped strings.Builder
	for line := range strings.Lines(text) {
		escaped.WriteString(indent + escape.Line(strings.TrimSuffix(line, "\n")) + "\n")
	}
	return escaped.String()
}
