package sqlcheck

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cordon/cordon/internal/advice"
)

// The server stops at the row limit because the statement runs as a cursor.
const declareCursor = "DECLARE cordon NO SCROLL CURSOR FOR "

// useDatabase has the server analyse the statement, and run it if that is the job.
func (r *postgresReader) useDatabase(ctx context.Context) error {
	conn, err := r.connect(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := r.limitTime(ctx)
	defer cancel()
	defer conn.Close(ctx) // which rolls back
	if err = r.begin(ctx, conn); err != nil && ctx.Err() == nil {
		return fmt.Errorf("start a read-only transaction: %w", err)
	}
	if err == nil && !r.refused() {
		err = r.analyseAndRun(ctx, conn)
	}
	var failure *pgconn.PgError
	var tooLarge *pgproto3.ExceededMaxBodyLenErr
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return r.ended(ctx)
	case errors.As(err, &tooLarge):
		r.refuseLarge()
	case !errors.As(err, &failure) || failure.SeverityUnlocalized != "ERROR":
		return fmt.Errorf("query the database: %w", err)
	case failure.Code == "57014": // query_canceled
		r.refuseLate()
	default:
		r.refuseFailure(failure)
	}
	return nil
}

func (r *postgresReader) refuseFailure(failure *pgconn.PgError) {
	offset := byteOffset(r.sql[r.start:], int(failure.Position)-len(declareCursor))
	if offset != whole {
		offset += r.start
	}
	if failure.Code == "25006" { // read_only_sql_transaction: an allowed function or view tried to write
		r.refuse(ruleWrite, offset, fixSelect, "%s", failure.Message)
	} else {
		r.refuseInvalid(offset, failure.Message, failure.Hint)
	}
}

func (r *postgresReader) connect(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(r.Database)
	if err != nil { // its text would quote the URL, and cannot find the password in a broken one
		return nil, advice.Input(errors.New("cannot read the database's URL, or a file that it names"), "give one such as postgres://user@localhost/shop, and the password in $PGPASSWORD")
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "cordon-sql")
	ctx, cancel := context.WithTimeout(ctx, max(r.Timeout, DefaultTimeout))
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, advice.Hint(err, "check the database's URL, and that the server is running")
	}
	conn.Frontend().SetMaxBodyLen(int(r.maxValue()))
	return conn, nil
}

// begin makes the server read the statement as our parser did, whatever the URL, the role or the database has set, and then asks
// what its names could call. The server keeps the time limit too, so that the statement ends even if this process is killed.
func (r *postgresReader) begin(ctx context.Context, conn *pgconn.PgConn) error {
	settings := fmt.Sprintf(`BEGIN READ ONLY; SET LOCAL client_encoding = 'UTF8'; SET LOCAL standard_conforming_strings = on;
		SET LOCAL bytea_output = hex; SET LOCAL cursor_tuple_fraction = 1; SET LOCAL statement_timeout = %d`,
		min(max(r.Timeout/time.Millisecond, 1), math.MaxInt32))
	if _, err := conn.Exec(ctx, settings).ReadAll(); err != nil {
		return err
	}
	ask := func(sql string, argument []byte) *pgconn.Result {
		return conn.ExecParams(ctx, sql, [][]byte{argument}, nil, nil, nil).Read()
	}
	if err := ask("SELECT pg_catalog.set_config('search_path', $1, true)", []byte(quote(r.Schema)+", pg_temp")).Err; err != nil || len(r.fields)+len(r.builtins) == 0 {
		return err
	}
	var wanted []string
	for _, f := range slices.Concat(r.fields, r.builtins) {
		wanted = append(wanted, f.name)
	}
	encoded, err := json.Marshal(slices.Compact(slices.Sorted(slices.Values(wanted))))
	if err != nil {
		return err
	}
	found := ask(callablesQuery, encoded)
	r.refuseCallables(found.Rows)
	return found.Err
}

// analyseAndRun uses the extended protocol, in which the server itself refuses a second statement.
func (r *postgresReader) analyseAndRun(ctx context.Context, conn *pgconn.PgConn) error {
	if _, err := conn.Prepare(ctx, "", declareCursor+r.sql[r.start:], nil); err != nil || !r.run {
		return err
	}
	if err := conn.ExecPrepared(ctx, "", nil, nil, nil).Read().Err; err != nil {
		return err
	}
	rows := conn.ExecParams(ctx, fmt.Sprintf("FETCH %d FROM cordon", min(r.MaxRows, math.MaxInt32-1)+1), nil, nil, nil, nil)
	columns := rows.FieldDescriptions()
	r.result.Columns = make([]string, len(columns))
	for i, column := range columns {
		r.result.Columns[i] = column.Name
	}
	for rows.NextRow() {
		if !r.addRow(func(i int) any { return postgresValue(columns[i].DataTypeOID, rows.Values()[i]) }) {
			return nil // closing the connection spares us the rest
		}
	}
	_, err := rows.Close()
	return err
}

// postgresValue reads a value from the server's text.
func postgresValue(kind uint32, raw []byte) any {
	if raw == nil {
		return nil
	}
	value := string(raw)
	switch kind {
	case pgtype.BoolOID:
		return value == "t"
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		if number, err := strconv.ParseInt(value, 10, 64); err == nil {
			return number
		}
	case pgtype.Float4OID, pgtype.Float8OID:
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			return number
		}
	case pgtype.NumericOID:
		if json.Valid(raw) {
			return json.Number(value)
		}
	case pgtype.ByteaOID:
		if content, err := hex.DecodeString(strings.TrimPrefix(value, `\x`)); err == nil {
			return content
		}
	}
	return value
}
