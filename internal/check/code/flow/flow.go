// Package flow is what a front end makes of a source file: only the expressions through which a library's
// name can reach a call, in one form for all languages, with scopes already resolved.
package flow

import "fmt"

// Op says what an expression does.
type Op uint8

// The operations, with the fields of Expr that each uses.
const (
	Other     Op = iota // gives a value that the analysis does not follow
	Text                // the string Name
	Function            // a function written in the file
	Variable            // reads Var, spelled Name
	Global              // reads Name from the language's built-ins, or from a star import
	Import              // imports the module Name, and gives it
	ImportTop           // imports the module Name, and gives its outermost package
	Member              // X.Name
	Store               // assigns to X.Name
	Index               // the member of X that Args[0] names
	Call                // X(Args...)
	Concat              // Args[0] + Args[1]
	Either              // any one of Args
)

// Pos is a place in a form of the front end's choosing. File.Locate reads it.
type Pos struct{ Line, Offset int32 }

// An Expr is an expression. They form trees: none has two parents.
type Expr struct {
	Op   Op
	Var  int
	Pos  Pos // where it starts
	Name string
	X    *Expr
	Args []*Expr
}

// A Bind gives a variable a value. Order does not count: a variable may hold any value it is ever given.
type Bind struct {
	Var   int
	Value *Expr
}

// A Doubt is a construct whose meaning cannot be known before it runs.
type Doubt struct {
	Pos          Pos
	Message, Fix string
}

// A File is a parsed source.
type File struct {
	Vars  int // how many variables there are
	Binds []Bind
	// Escapes go where the analysis cannot follow: into a collection, an argument or a result.
	Escapes []*Expr
	// Drops are evaluated, and at most compared or tested.
	Drops []*Expr
	// Stars are the variables that hold the modules whose every name is imported.
	Stars []int
	// Exports are the variables that an importer can read.
	Exports map[string]int
	// Methods are the names of the functions defined here.
	Methods []string
	Doubts  []Doubt
	// Locate returns a place's line and its column in characters, both from 1.
	Locate func(Pos) (line, column int)
}

// NewVar adds a variable.
func (f *File) NewVar() int {
	f.Vars++
	return f.Vars - 1
}

// Bind records that a variable may hold a value.
func (f *File) Bind(variable int, value *Expr) { f.Binds = append(f.Binds, Bind{variable, value}) }

// MaxBrackets is how deeply brackets may nest. It is the limit of Python's own parser.
const MaxBrackets = 200

// MaxDepth is how deeply statements and expressions may nest.
const MaxDepth = 1000

// A Rejection says why a source gave no File.
type Rejection struct {
	// Limit is set if the source may well be valid, but is too large or too deep.
	Limit        bool
	Line, Column int
	Message      string
	Fix          string // empty for the usual advice
}

// TooDeep is the rejection of a source that is past MaxBrackets or MaxDepth.
func TooDeep(line, column int) *Rejection {
	return &Rejection{
		Limit: true, Line: line, Column: column,
		Message: fmt.Sprintf("the code is nested too deeply to check: the limits are %d brackets and %d levels", MaxBrackets, MaxDepth),
		Fix:     "Break it up into shorter statements and functions.",
	}
}
