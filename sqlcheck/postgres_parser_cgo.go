//go:build cgo && !pgquery_wasm

package sqlcheck

import "github.com/pganalyze/pg_query_go/v6/parser"

type parserError = parser.Error

func scanToProtobuf(sql string) ([]byte, error) { return parser.ScanToProtobuf(sql) }

func parseToJSON(sql string) (string, error) { return parser.ParseToJSON(sql) }
