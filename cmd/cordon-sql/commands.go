package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/check/reply"
	"github.com/cordon/cordon/sqlcheck"
)

// databaseVariable keeps a password off the command line.
const databaseVariable = "CORDON_SQL_DB"

// maxInput leaves room for prose around a statement. Longer input is refused whole.
const maxInput = 1 << 20

type options struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// started is false for as long as an error can only be about the command line.
	started bool

	policy            sqlcheck.Policy
	tables, functions []string
	format            string
	json, reply       bool
}

func (o *options) checkCommand() *cobra.Command {
	command := o.withFlags(o.check, &cobra.Command{
		Use:   "check [flags] SQL|-",
		Short: "Judge a statement, and run nothing",
		Long:  "Judge a statement, and run nothing. It needs no database; with one, unknown columns are found too.",
		Example: "  cordon-sql check --dialect sqlite --allow-table orders 'SELECT count(*) FROM orders'\n" +
			"  cordon-sql check --dialect postgres --allow-table sales.orders --reply --json - < reply.md",
	})
	command.Flags().BoolVar(&o.reply, "reply", false, "take the input for a model's reply, and judge only its fenced SQL")
	return command
}

func (o *options) queryCommand() *cobra.Command {
	command := o.withFlags(o.query, &cobra.Command{
		Use:   "query [flags] SQL|-",
		Short: "Judge a statement, and run it read-only if it is allowed",
		Example: "  cordon-sql query --db shop.db --allow-table orders 'SELECT * FROM orders'\n" +
			"  cordon-sql query --db postgres://reader@localhost/shop --allow-table orders --format csv - < report.sql",
	})
	flags := command.Flags()
	flags.StringVar(&o.format, "format", "table", "print the rows in the `FORMAT` table, csv or json")
	flags.Bool("csv", false, "short for --format csv")
	flags.IntVar(&o.policy.MaxRows, "max-rows", sqlcheck.DefaultMaxRows, "stop after `N` rows")
	flags.IntVar(&o.policy.MaxBytes, "max-bytes", sqlcheck.DefaultMaxBytes, "stop before the rows take more than `N` bytes")
	command.MarkFlagsMutuallyExclusive("format", "csv", "json")
	return command
}

func (o *options) withFlags(do func(context.Context, string) error, command *cobra.Command) *cobra.Command {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&o.policy.Dialect), "dialect", "", "read the statement in the `DIALECT` sqlite or postgres (default: as --db suggests)")
	flags.StringArrayVar(&o.tables, "allow-table", nil, "allow the table or view `NAME`; repeat it, or use commas")
	flags.StringArrayVar(&o.functions, "allow-function", nil, "allow the function `NAME` besides the built-in list")
	flags.StringVar(&o.policy.Database, "db", "", "use the SQLite file or PostgreSQL URL `DB` (default: $"+databaseVariable+")")
	flags.StringVar(&o.policy.Schema, "schema", "", "look for bare names in the PostgreSQL schema `NAME` (default: public)")
	flags.DurationVar(&o.policy.Timeout, "timeout", sqlcheck.DefaultTimeout, "limit the work on the database to this `TIME`")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	command.DisableFlagsInUseLine = true
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give the statement as one argument, in quotes, or - to read it from stdin")
		}
		o.started = true
		if csv, _ := flags.GetBool("csv"); csv {
			o.format = "csv"
		}
		sql, err := o.prepare(args[0])
		if err != nil {
			return err
		}
		slow := time.AfterFunc(5*time.Second, func() { o.say("%s", o.stillWorking()) })
		defer slow.Stop()
		return do(command.Context(), sql)
	}
	return command
}

func (o *options) stillWorking() string {
	if o.policy.Database == "" {
		return "still parsing the statement"
	}
	return fmt.Sprintf("still working; the database has %v", o.policy.Timeout)
}

// prepare completes the policy, and returns the input.
func (o *options) prepare(argument string) (string, error) {
	o.json = o.json || o.format == "json"
	o.policy.Tables, o.policy.Functions = splitNames(o.tables), splitNames(o.functions)
	o.policy.Database = cmp.Or(o.policy.Database, os.Getenv(databaseVariable))
	switch {
	case !slices.Contains([]string{"table", "csv", "json"}, o.format):
		return "", advice.Input(fmt.Errorf("unknown format %q", o.format), "use table, csv or json")
	case o.policy.Timeout <= 0 || o.policy.MaxRows <= 0 || o.policy.MaxBytes <= 0:
		return "", advice.Input(errors.New("--timeout, --max-rows and --max-bytes must be above 0"), "give a large value for no practical limit")
	case o.policy.Dialect == "" && o.policy.Database == "":
		return "", advice.Input(errors.New("neither --dialect nor --db is set"), "add --dialect sqlite, --dialect postgres or the database")
	case argument != "-":
		return argument, nil
	}
	input := transform.NewReader(o.stdin, unicode.BOMOverride(transform.Nop)) // PowerShell's > writes UTF-16
	text, err := io.ReadAll(io.LimitReader(input, maxInput))
	return string(text), err
}

// splitNames splits at the commas that are outside quotes.
func splitNames(values []string) []string {
	var names []string
	for _, value := range values {
		start := 0
		for i, c := range value + "," {
			if i == len(value) || c == ',' && strings.Count(value[:i], `"`)%2 == 0 {
				names, start = append(names, value[start:i]), i+1
			}
		}
	}
	return names
}

// unfence returns the SQL in a model's reply, or nothing if the input is to be judged as it is. A statement that parses is never
// a reply, or it could hide behind a fence in one of its comments.
func (o *options) unfence(ctx context.Context, input string) string {
	if len(input) >= maxInput || len(reply.CodeBlocks(input)) == 0 {
		return ""
	}
	if whole, err := sqlcheck.Check(ctx, o.policy, input); err != nil || !slices.ContainsFunc(whole.Findings, func(f sqlcheck.Finding) bool { return f.Rule == "syntax" }) {
		return ""
	}
	return reply.Code(input, "sql")
}

func (o *options) check(ctx context.Context, input string) error {
	var code string
	if o.reply { // only when asked, since the caller may go on to run the whole input
		code = o.unfence(ctx, input)
	}
	verdict, err := sqlcheck.Check(ctx, o.policy, cmp.Or(code, input))
	switch {
	case err != nil:
		return err
	case o.json:
		err = o.printJSON(struct {
			*sqlcheck.Verdict
			Code string `json:"code,omitempty"`
		}{verdict, code})
	default:
		if code != "" {
			o.say("only the fenced SQL was judged, so run that and not the whole input; --json has it as \"code\"")
		}
		err = printVerdict(o.stdout, verdict)
	}
	return cmp.Or(err, refusal(verdict))
}

func (o *options) query(ctx context.Context, input string) error {
	code := o.unfence(ctx, input)
	result, err := sqlcheck.Query(ctx, o.policy, cmp.Or(code, input))
	switch {
	case err != nil:
		return err
	case o.json:
		err = o.printJSON(struct {
			*sqlcheck.Result
			Code string `json:"code,omitempty"`
		}{result, code})
	case !result.Allowed(): // stdout is for rows
		err = printVerdict(o.stderr, &result.Verdict)
	case o.format == "csv":
		err = printCSV(o.stdout, result)
	default:
		err = printTable(o.stdout, result)
	}
	if result.Truncated {
		limit := "--max-bytes"
		if len(result.Rows) == o.policy.MaxRows {
			limit = "--max-rows"
		}
		o.say("the result was cut short after %d rows; raise %s for more", len(result.Rows), limit)
	}
	return cmp.Or(err, refusal(&result.Verdict))
}

func refusal(verdict *sqlcheck.Verdict) error {
	if verdict.Allowed() {
		return nil
	}
	return errRefused
}
