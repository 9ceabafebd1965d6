package sqlcheck

import (
	"maps"
	"slices"
	"strings"
)

const maxTreeDepth = 1000

// postgresReader judges the syntax tree of one statement.
type postgresReader struct {
	*job
	start           int
	fields          []field
	functionSources []functionSource
	// builtins are the calls that pass for having the name of a built-in function.
	builtins []field
}

// walk visits everything below a value. commonTables are the names that a WITH has defined there.
// In the parser's JSON a key that starts with a capital is a kind of node, and any other is a node's field.
func (r *postgresReader) walk(value any, commonTables []string, depth int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			r.walk(item, commonTables, depth)
		}
	case node:
		if depth > 2*maxTreeDepth { // a node and its wrapper
			r.refuseDeep()
			return
		}
		commonTables = r.walkWith(child(value, "withClause"), commonTables, depth)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "withClause" && r.visit(key, value, commonTables) {
				r.walk(value[key], commonTables, depth+1)
			}
		}
	}
}

// walkWith returns the names that the statement under a WITH sees. Without RECURSIVE a body sees only those before it, so that
// its own name, or a later one, means the real table.
func (r *postgresReader) walkWith(with node, outer []string, depth int) []string {
	all := slices.Clip(outer)
	for _, item := range list(with, "ctes") {
		all = append(all, text(unwrap(item, "CommonTableExpr"), "ctename"))
	}
	for i, item := range list(with, "ctes") {
		seen := all[:len(outer)+i]
		if with["recursive"] == true {
			seen = all
		}
		r.walk(unwrap(item, "CommonTableExpr"), seen, depth+1)
	}
	return all
}

// visit judges one entry of a node, and reports whether to go on below it.
func (r *postgresReader) visit(key string, parent node, commonTables []string) bool {
	n := child(parent, key)
	switch key {
	case "SelectStmt", "A_Expr", "SubLink", "SortBy":
		for _, key := range []string{"name", "operName", "useOp"} {
			if operator := names(n, key); len(operator) > 1 && operator[0] != "pg_catalog" {
				r.checkListed(location(n), "operator", operator, nil)
			}
		}
	case "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt":
		r.refuseKind(location(child(n, "relation")), strings.TrimSuffix(key, "Stmt"))
		return false
	case "intoClause":
		r.refuse(ruleWrite, location(child(n, "rel")), "leave INTO out", "SELECT INTO creates a table")
		return false
	case "LockingClause":
		r.refuse(ruleLock, whole, "leave the FOR clause out", "FOR UPDATE and FOR SHARE lock rows")
		return false
	case "RangeVar":
		r.checkTable(n, commonTables)
	case "FuncCall":
		r.checkCall(location(n), names(n, "funcname"))
	case "SQLValueFunction":
		r.checkCall(location(n), name{fold(strings.TrimSuffix(strings.TrimPrefix(text(n, "op"), "SVFOP_"), "_N"))})
	case "RangeTableSample":
		r.checkListed(location(n), "sampling method", names(n, "method"), wordSet("system bernoulli"))
	case "typeName", "TypeName":
		// A cast to a table's row type shows its columns, and one to a domain runs its checks.
		if castTo := names(n, "names"); len(castTo) > 0 && !r.tables[r.postgresKey(castTo)] {
			r.checkListed(location(n), "type", castTo, postgresTypes())
		}
	case "ParamRef":
		r.parameter = location(n)
	case "ColumnRef", "A_Indirection":
		r.noteFields(n)
	case "RangeFunction":
		r.noteFunctionSource(n)
	default:
		if key[0] < 'a' && !postgresPlainNodes()[key] {
			r.refuse(ruleUnknown, location(n), "write it with plainer SQL", "the statement uses %s, whose effect is not known", key)
		}
	}
	return true
}

func (r *postgresReader) checkTable(n node, commonTables []string) {
	table := slices.DeleteFunc(name{text(n, "catalogname"), text(n, "schemaname"), text(n, "relname")}, func(part string) bool { return part == "" })
	if len(table) > 1 || !slices.Contains(commonTables, table[0]) {
		r.useTable(location(n), r.postgresKey(table))
	}
}

func (r *postgresReader) checkCall(offset int, function name) {
	switch {
	case !r.mayCall(function):
		r.refuseFunction(offset, "function", function)
	case len(function) == 1 && !r.isListed(function, nil):
		r.builtins = append(r.builtins, field{name: function[0], offset: offset})
	}
}

// mayCall takes types too, since text(1) is a cast.
func (r *postgresReader) mayCall(function name) bool {
	return r.isListed(function, postgresFunctions()) || r.isListed(function, postgresTypes())
}

func (r *postgresReader) checkListed(offset int, kind string, used name, builtin map[string]bool) {
	if !r.isListed(used, builtin) {
		r.refuseFunction(offset, kind, used)
	}
}

func (r *postgresReader) isListed(used name, builtin map[string]bool) bool {
	if len(used) == 1 || len(used) == 2 && used[0] == "pg_catalog" {
		if builtin[used.last()] || r.functions[name{used.last()}.String()] {
			return true
		}
	}
	return r.functions[r.postgresKey(used)]
}
