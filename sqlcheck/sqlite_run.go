package sqlcheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/sqlcheck/internal/sqlite"
)

// useDatabase compiles the statement against the real file, and runs it if that is the job.
//
// SQLite cannot be interrupted inside one call of a function, and instr() on two long strings takes minutes. So the work is
// done on a copy of the job, which is left behind at the time limit and ends at SQLite's next look at the clock.
func (r *sqliteReader) useDatabase(ctx context.Context) error {
	ctx, cancel := r.limitTime(ctx)
	defer cancel()
	copied, worker := *r.job, *r
	copied.result.Tables = slices.Clone(r.result.Tables)
	worker.job = &copied
	done := make(chan error, 1)
	go func() { done <- worker.openAndRun(ctx) }()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			r.result = copied.result
			return err
		}
	case <-ctx.Done():
	}
	return r.ended(ctx)
}

func (r *sqliteReader) openAndRun(ctx context.Context) error {
	unreadable := func(err error) error {
		return advice.Hint(fmt.Errorf("read %s: %w", r.Database, err), "check that it is an SQLite database that you may read; one in WAL mode also needs a folder that you may write, so query a copy")
	}
	db, err := sqlite.Open(ctx, r.Database, r.maxValue())
	if err != nil {
		return unreadable(err)
	}
	defer db.Close()
	// One transaction keeps the schema as it was judged, so that SQLite never compiles the statement a second time.
	var stored []any
	var failure *sqlite.Error
	for _, sql := range []string{"PRAGMA query_only = ON", "BEGIN", "SELECT lower(name) FROM sqlite_schema"} {
		if stored, failure = db.Run(sql); failure != nil {
			return unreadable(failure)
		}
	}
	switch failure = r.compileAndRun(db, stored); {
	case failure == nil:
	case failure.TooLarge():
		r.refuseLarge()
	case !failure.BlamesStatement():
		return unreadable(failure)
	case !r.refused():
		r.refuseInvalid(failure.Offset, failure.Message, "")
	}
	return nil
}

func (r *sqliteReader) compileAndRun(db *sqlite.DB, stored []any) *sqlite.Error {
	statement, err := db.Prepare(r.sql, r.authorizer(db, stored))
	if err != nil {
		return err
	}
	defer statement.Close()
	if !statement.ReadOnly() {
		r.refuse(ruleWrite, whole, fixSelect, "the statement changes the database")
	}
	r.result.Columns = statement.Columns()
	for r.run && !r.refused() {
		if more, err := statement.Step(); !more || !r.addRow(statement.Value) {
			return err
		}
	}
	return nil
}

// authorizer is the second judge: it hears what the compiled statement really does, and agrees only to what was named and allowed.
//
// It cannot be the only one. It does not hear of a table that is just joined with USING, and it cannot tell a read through
// an allowed view from one through a WITH of the same name.
func (r *sqliteReader) authorizer(db *sqlite.DB, stored []any) func(sqlite.Action) bool {
	// Compiling each source alone shows what a view reads and calls, and lets a virtual table set itself up.
	tables, functions := map[string]bool{}, map[string]bool{}
	for _, source := range slices.Compact(slices.Sorted(slices.Values(r.sources))) {
		tables[unquote(source)] = true
		statement, err := db.Prepare("SELECT * FROM "+source, func(action sqlite.Action) bool {
			switch action.Code {
			case sqlite.Read:
				tables[fold(action.Table)] = true
			case sqlite.Function:
				functions[fold(action.Name)] = true
			}
			return true
		})
		if err == nil {
			statement.Close()
		}
	}
	return func(action sqlite.Action) bool {
		switch table, function := fold(action.Table), fold(action.Name); action.Code {
		case sqlite.Select, sqlite.Recursive:
		case sqlite.Read:
			// A read of no column, as for count(*), is also reported for the table of a WITH.
			common := action.Name == "" && (slices.Contains(r.defined, table) || !slices.Contains(stored, any(table)))
			if !tables[table] && !common {
				r.useTable(whole, name{table}.String())
			}
		case sqlite.Function:
			if !functions[function] && !r.allowsFunction(function) {
				r.refuseFunction(whole, "function", name{function})
			}
		default:
			r.refuse(ruleStatement, whole, fixSelect, "the statement does more than read")
		}
		return !r.refused()
	}
}
