// Command cordon-sql checks untrusted SQL against an allowlist of tables and functions, and runs it read-only.
// It is a program of its own because its parsers would slow every start of cordon.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/version"
)

// The exit statuses, which are cordon's.
const (
	statusRefused = 1
	statusUsage   = 2
	statusFailed  = 3
)

func main() {
	limitMemory()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends even a wait for stdin
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	o := &options{stdin: stdin, stdout: stdout, stderr: stderr}
	root := &cobra.Command{
		Use:   "cordon-sql",
		Short: "Check untrusted SQL, and run it read-only",
		Long: "Allow one read-only statement, on listed tables and functions, as SQLite's or PostgreSQL's own parser reads it.\n\n" +
			"The exit status is 0 if it is allowed, 1 if it is refused or fails, 2 for bad usage, and 3 if the database cannot be reached.",
		Example: "  cordon-sql check --dialect postgres --allow-table orders 'SELECT count(*) FROM orders'\n" +
			"  cordon-sql query --db shop.db --allow-table orders,customers --format csv - < report.sql",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("cordon-sql {{.Version}}\n")
	root.AddCommand(o.checkCommand(), o.queryCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errRefused):
		return statusRefused
	case !o.started:
		err = advice.Input(err, "see `%s --help`; put -- before SQL that starts with a comment", command.CommandPath())
	}
	o.say("%s", strings.Join(strings.Fields(err.Error()), " "))
	if advice.IsInput(err) {
		return statusUsage
	}
	return statusFailed
}

// errRefused only sets the exit status: the findings have been printed.
var errRefused = errors.New("refused")

func (o *options) say(format string, args ...any) {
	fmt.Fprintln(o.stderr, "cordon-sql: "+escape.Line(fmt.Sprintf(format, args...)))
}
