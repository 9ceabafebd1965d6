//go:build !cgo || pgquery_wasm

package sqlcheck

// This is the same C as with cgo, compiled to WebAssembly. It is quick to build, and slow on its first use in a process.
import "github.com/wasilibs/go-pgquery/parser"

type parserError = parser.Error

func scanToProtobuf(sql string) ([]byte, error) { return parser.ScanToProtobuf(sql) }

func parseToJSON(sql string) (string, error) { return parser.ParseToJSON(sql) }
