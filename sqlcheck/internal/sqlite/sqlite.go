// Package sqlite calls SQLite's C interface, as modernc.org/sqlite has it in Go.
//
// That module's database/sql driver will not do here: it runs every statement in a text, hides where an error is,
// and turns the text of a DATE column into a time.
package sqlite

import (
	"context"
	"sync"
	"time"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// Action is one thing that a statement would do, as SQLite tells its authorizer.
type Action struct {
	Code int32
	// Table and Name are the table and column of a Read. A Function has only a Name.
	Table, Name string
}

// The actions of a statement that only reads.
const (
	Select    = lib.SQLITE_SELECT
	Read      = lib.SQLITE_READ
	Function  = lib.SQLITE_FUNCTION
	Recursive = lib.SQLITE_RECURSIVE
)

// Error is SQLite's own complaint.
type Error struct {
	Message string
	// Offset is the byte of the statement that is at fault, or -1.
	Offset int
	code   int32
}

func (e *Error) Error() string { return e.Message }

// Denied reports whether the authorizer stopped the statement.
func (e *Error) Denied() bool { return e.code == lib.SQLITE_AUTH }

// TooLarge reports whether a value or the statement's work did not fit.
func (e *Error) TooLarge() bool { return e.code == lib.SQLITE_TOOBIG || e.code == lib.SQLITE_NOMEM }

// BlamesStatement tells a fault in the SQL from a database that cannot be read.
func (e *Error) BlamesStatement() bool {
	return e.code == lib.SQLITE_ERROR || e.code == lib.SQLITE_MISMATCH || e.Denied() || e.TooLarge()
}

// DB is a read-only connection, for one goroutine.
type DB struct {
	tls       *libc.TLS
	handle    uintptr
	ctx       context.Context
	authorize func(Action) bool
}

// open finds the DB for a callback, which is given only the handle.
var open sync.Map

const pointerSize = int(unsafe.Sizeof(uintptr(0)))

// Open opens a file, or ":memory:". Its work stops when ctx ends, and no value in it grows beyond maxValue bytes.
func Open(ctx context.Context, path string, maxValue int32) (*DB, error) {
	name, err := libc.CString(path)
	if err != nil {
		return nil, err
	}
	db := &DB{tls: libc.NewTLS(), ctx: ctx}
	out := db.tls.Alloc(pointerSize)
	code := lib.Xsqlite3_open_v2(db.tls, name, out, lib.SQLITE_OPEN_READONLY, 0)
	db.handle = libc.AtomicLoadPUintptr(out)
	db.tls.Free(pointerSize)
	libc.Xfree(db.tls, name)
	if code != lib.SQLITE_OK {
		defer db.Close()
		return nil, db.failure(code)
	}
	open.Store(db.handle, db)
	lib.Xsqlite3_limit(db.tls, db.handle, lib.SQLITE_LIMIT_ATTACHED, 0)
	lib.Xsqlite3_limit(db.tls, db.handle, lib.SQLITE_LIMIT_LENGTH, maxValue)
	lib.Xsqlite3_set_authorizer(db.tls, db.handle, callback(onAction), db.handle)
	lib.Xsqlite3_progress_handler(db.tls, db.handle, 1000, callback(onProgress), db.handle)
	lib.Xsqlite3_busy_handler(db.tls, db.handle, callback(onBusy), db.handle)
	return db, nil
}

// callback returns what the translated C takes for a function pointer: the word that a Go func value is.
// That word is constant for a top-level function only.
func callback[F any](function F) uintptr { return *(*uintptr)(unsafe.Pointer(&function)) }

func find(handle uintptr) *DB {
	db, _ := open.Load(handle)
	return db.(*DB)
}

func onAction(_ *libc.TLS, handle uintptr, code int32, first, second, _, _ uintptr) int32 {
	if authorize := find(handle).authorize; authorize != nil && !authorize(Action{code, libc.GoString(first), libc.GoString(second)}) {
		return lib.SQLITE_DENY
	}
	return lib.SQLITE_OK
}

func onProgress(_ *libc.TLS, handle uintptr) int32 { return libc.Bool32(find(handle).ctx.Err() != nil) }

func onBusy(_ *libc.TLS, handle uintptr, _ int32) int32 {
	time.Sleep(10 * time.Millisecond)
	return libc.Bool32(find(handle).ctx.Err() == nil)
}

// Close ends the connection. Its statements must be closed first.
func (db *DB) Close() {
	open.Delete(db.handle)
	lib.Xsqlite3_close_v2(db.tls, db.handle)
	db.tls.Close()
}

func (db *DB) failure(code int32) *Error {
	return &Error{
		Message: libc.GoString(lib.Xsqlite3_errmsg(db.tls, db.handle)),
		Offset:  int(lib.Xsqlite3_error_offset(db.tls, db.handle)),
		code:    code,
	}
}

// Statement is compiled SQL.
type Statement struct {
	db     *DB
	handle uintptr
}

// Prepare compiles the first statement of the text and runs nothing. If authorize is set, it must agree to each action.
func (db *DB) Prepare(sql string, authorize func(Action) bool) (*Statement, *Error) {
	text, err := libc.CString(sql)
	if err != nil {
		return nil, &Error{Message: err.Error(), Offset: -1, code: lib.SQLITE_NOMEM}
	}
	defer libc.Xfree(db.tls, text)
	out := db.tls.Alloc(pointerSize)
	defer db.tls.Free(pointerSize)
	db.authorize = authorize
	code := lib.Xsqlite3_prepare_v2(db.tls, db.handle, text, -1, out, 0)
	db.authorize = nil
	if code != lib.SQLITE_OK {
		return nil, db.failure(code)
	}
	return &Statement{db, libc.AtomicLoadPUintptr(out)}, nil
}

// Run runs a trusted statement, and returns its first column.
func (db *DB) Run(sql string) ([]any, *Error) {
	statement, err := db.Prepare(sql, nil)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	var values []any
	for {
		if more, err := statement.Step(); !more {
			return values, err
		}
		values = append(values, statement.Value(0))
	}
}

// Close frees the statement.
func (s *Statement) Close() { lib.Xsqlite3_finalize(s.db.tls, s.handle) }

// ReadOnly reports whether the compiled program changes no database.
func (s *Statement) ReadOnly() bool { return lib.Xsqlite3_stmt_readonly(s.db.tls, s.handle) != 0 }

// Columns names the columns of the result.
func (s *Statement) Columns() []string {
	names := make([]string, lib.Xsqlite3_column_count(s.db.tls, s.handle))
	for i := range names {
		names[i] = libc.GoString(lib.Xsqlite3_column_name(s.db.tls, s.handle, int32(i)))
	}
	return names
}

// Step moves to the next row, and reports whether there is one.
func (s *Statement) Step() (bool, *Error) {
	code := lib.Xsqlite3_step(s.db.tls, s.handle)
	if code != lib.SQLITE_ROW && code != lib.SQLITE_DONE {
		return false, s.db.failure(code)
	}
	return code == lib.SQLITE_ROW, nil
}

// Value returns a column of the current row: nil, an int64, a float64, a string or a []byte.
func (s *Statement) Value(column int) any {
	tls, i := s.db.tls, int32(column)
	content := func(start uintptr) []byte {
		if start == 0 {
			return []byte{}
		}
		return libc.GoBytes(start, int(lib.Xsqlite3_column_bytes(tls, s.handle, i)))
	}
	switch lib.Xsqlite3_column_type(tls, s.handle, i) {
	case lib.SQLITE_INTEGER:
		return lib.Xsqlite3_column_int64(tls, s.handle, i)
	case lib.SQLITE_FLOAT:
		return lib.Xsqlite3_column_double(tls, s.handle, i)
	case lib.SQLITE_TEXT:
		return string(content(lib.Xsqlite3_column_text(tls, s.handle, i)))
	case lib.SQLITE_BLOB:
		return append([]byte{}, content(lib.Xsqlite3_column_blob(tls, s.handle, i))...)
	}
	return nil
}
