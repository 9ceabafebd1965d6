package repair

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
)

const sqlProgram = "cordon-sql"

// sqlAnswer is what cordon-sql prints with --json.
type sqlAnswer struct {
	Verdict   string
	Findings  []cordon.Finding
	Columns   []string
	Rows      [][]json.RawMessage
	Truncated bool
}

func findSQLProgram() (string, error) {
	if self, err := os.Executable(); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), sqlProgram)); err == nil {
			return beside, nil
		}
	}
	found, err := exec.LookPath(sqlProgram)
	if err != nil {
		return "", advice.Hint(errors.New("cordon-sql is neither beside this program nor on PATH"), "install it with `go install github.com/cordon/cordon/cmd/cordon-sql@latest`")
	}
	return found, nil
}

// prepareSQL tries the settings out, and asks for each table's columns, without which a model can only guess.
func (l *loop) prepareSQL(ctx context.Context) (err error) {
	switch {
	case l.SQL.Database == "" && l.SQL.Dialect == "":
		return advice.Input(errors.New("SQL needs a dialect or a database"), "give sqlite or postgres, or a database to run it on")
	case l.SQL.Database == "" && (l.schema != nil || l.MaxBytes > 0):
		return advice.Input(errors.New("without a database a statement has no output to validate"), "give a database")
	case strings.HasPrefix(l.SQL.Database, "postgres") && strings.Contains(l.SQL.Database, "://"):
		l.SQL.Dialect = cmp.Or(l.SQL.Dialect, "postgres")
	}
	l.SQL.Dialect = cmp.Or(l.SQL.Dialect, "sqlite")
	if l.SQL.Program == "" {
		if l.SQL.Program, err = findSQLProgram(); err != nil {
			return err
		}
	}
	if l.SQL.Database == "" || len(l.SQL.Tables) == 0 {
		l.tables = l.SQL.Tables
		_, err = l.askSQL(ctx, "SELECT 1")
		return err
	}
	for _, table := range l.SQL.Tables {
		l.notify("reading the columns of %s", table)
		answer, err := l.askSQL(ctx, "SELECT * FROM "+table+" LIMIT 0")
		if err != nil {
			return err
		}
		if len(answer.Columns) > 0 {
			table += " (" + strings.Join(answer.Columns, ", ") + ")"
		} else if len(answer.Findings) > 0 {
			l.notify("the model is not told the columns of %s: %s", table, answer.Findings[0].Message)
		}
		l.tables = append(l.tables, table)
	}
	return nil
}

// askSQL gives the statement on stdin and the database in the environment, where other users cannot read its password.
func (l *loop) askSQL(ctx context.Context, sql string) (*sqlAnswer, error) {
	args := []string{"check", "--json", "--dialect=" + l.SQL.Dialect}
	if l.SQL.Database != "" {
		if args[0] = "query"; l.SQL.MaxRows != 0 {
			args = append(args, "--max-rows="+strconv.Itoa(l.SQL.MaxRows))
		}
	}
	if timeout := cmp.Or(l.SQL.Timeout, max(l.Policy.Timeout, 0)); timeout != 0 {
		args = append(args, "--timeout="+timeout.String())
	}
	for _, table := range l.SQL.Tables {
		args = append(args, "--allow-table="+table)
	}
	for _, function := range l.SQL.Functions {
		args = append(args, "--allow-function="+function)
	}
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, l.SQL.Program, append(args, "-")...)
	command.Env = append(os.Environ(), "CORDON_SQL_DB="+l.SQL.Database)
	command.Stdin, command.Stderr = strings.NewReader(sql), &stderr
	stdout, err := command.Output()

	var answer sqlAnswer
	if json.Unmarshal(stdout, &answer) == nil && (err == nil && answer.Verdict == "allow" || len(answer.Findings) > 0) {
		return &answer, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	said := cmp.Or(l.masker.String(strings.TrimSpace(stderr.String())), fmt.Sprintf("%s gave no verdict: %v", l.SQL.Program, err))
	if command.ProcessState.ExitCode() == 2 {
		return nil, advice.Input(errors.New(said), "see `cordon-sql query --help`")
	}
	return nil, errors.New(said)
}

func (a *attempt) query(ctx context.Context) error {
	answer, err := a.askSQL(ctx, a.code)
	switch {
	case err != nil:
		return err
	case len(answer.Findings) > 0 && (answer.Findings[0].Rule == "sql.invalid" || answer.Findings[0].Rule == "sql.timeout"):
		a.refuse(StepRun, "The statement failed", answer.Findings)
	case len(answer.Findings) > 0:
		a.refuse(StepCheck, "The statement was refused", answer.Findings)
	case answer.Truncated:
		a.fail(StepSize, fmt.Sprintf("The result is too large: it was cut short after %d rows.", len(answer.Rows)))
	case a.SQL.Database != "":
		a.output = answer.objects()
	}
	return nil
}

// objects keeps the order of the columns and the digits of the numbers.
func (s *sqlAnswer) objects() []byte {
	var rows []string
	names := distinct(s.Columns)
	for _, row := range s.Rows {
		var pairs []string
		for i, value := range row[:min(len(row), len(s.Columns))] {
			column, _ := json.Marshal(names[i])
			pairs = append(pairs, string(column)+":"+string(value))
		}
		rows = append(rows, "{"+strings.Join(pairs, ",")+"}")
	}
	return []byte("[" + strings.Join(rows, ",\n") + "]\n")
}

// distinct numbers the columns whose name is taken, since a reader of JSON keeps one value for each key.
func distinct(columns []string) []string {
	taken, seen := map[string]bool{}, map[string]int{}
	for _, column := range columns {
		taken[column] = true
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		name := column
		for repeat := seen[column] > 0; repeat && taken[name]; {
			seen[column]++
			name = column + "_" + strconv.Itoa(seen[column])
		}
		names[i], taken[name], seen[column] = name, true, max(seen[column], 1)
	}
	return names
}
