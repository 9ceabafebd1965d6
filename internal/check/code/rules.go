package code

// Rules widen or narrow the defaults, which are the zero value.
type Rules struct {
	// Imports are allowed besides the default ones. A Python or JavaScript name covers its submodules, a
	// Go path does if it ends in "/...", and "*" covers everything.
	Imports []string
	// NoDefaultImports leaves only Imports, and local files.
	NoDefaultImports bool
	// Calls are allowed whatever they do. Each is a name as findings spell it ("os.getenv", "os/exec.Command"),
	// or a whole kind: one of Effects.
	Calls []string
	// SyntaxOnly reports only code that does not parse or is past a limit, and follows no imports.
	SyntaxOnly bool
}

// Effects lists the kinds of call that are refused. A finding's rule is the language, a dot, and one of these
// or "import"; or else "syntax" or "limit". "unknown" is for what cannot be known before running.
func Effects() []string { return []string{"delete", "spawn", "connect", "env", "eval", "unknown"} }
