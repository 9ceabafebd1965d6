package sqlcheck

import (
	"cmp"
	"slices"
)

// In PostgreSQL, x.f calls the function f on x unless x has a column f. So (1).pg_sleep sleeps, with no call in the syntax tree.
// Which of the two it is, only the database knows.

// A field is the f of x.f or (x).f, where the policy lists no function of that name.
type field struct {
	name   string
	offset int
	// source is the x of x.f. It is empty for (x).f, where x is any value.
	source string
}

// A functionSource is a function in FROM. Its name stands for a plain value, and not for a row, if it has one column.
type functionSource struct {
	// name is empty if PostgreSQL makes one up.
	name    string
	columns []string
}

func (r *postgresReader) noteFields(n node) {
	note := func(f field) {
		if f.name != "" && !r.isListed(name{f.name}, nil) {
			r.fields = append(r.fields, f)
		}
	}
	if parts := names(n, "fields"); len(parts) > 1 {
		note(field{parts.last(), location(n), parts[len(parts)-2]})
	}
	for _, part := range names(n, "indirection") {
		note(field{name: part, offset: whole})
	}
}

func (r *postgresReader) noteFunctionSource(n node) {
	alias := child(n, "alias")
	source := functionSource{name: text(alias, "aliasname"), columns: names(alias, "colnames")}
	for _, column := range list(n, "coldeflist") {
		source.columns = append(source.columns, text(unwrap(column, "ColumnDef"), "colname"))
	}
	first := list(unwrap(list(n, "functions")[0], "List"), "items")[0]
	if called := names(unwrap(first, "FuncCall"), "funcname"); len(called) > 0 {
		source.name = cmp.Or(source.name, called.last())
	}
	r.functionSources = append(r.functionSources, source)
}

// mayBeOnValue reports whether a field could be a call on a plain value, which is what the dangerous built-in functions take.
// It ignores scopes, and so errs towards yes.
func (r *postgresReader) mayBeOnValue(f field) bool {
	return f.source == "" || slices.ContainsFunc(r.functionSources, func(source functionSource) bool {
		return (source.name == "" || source.name == f.source) && !slices.Contains(source.columns, f.name)
	})
}

// refuseUnknownFields is for when there is no database to ask. It lets the columns of the allowed built-in functions pass.
func (r *postgresReader) refuseUnknownFields() {
	for _, f := range r.fields {
		if r.mayBeOnValue(f) && !r.mayCall(name{f.name}) && f.name != "key" && f.name != "value" && f.name != "ordinality" {
			r.refuse(ruleUnknown, f.offset, "name the function's columns, as in AS t(a, b), or check against the database",
				"without the database it cannot be known whether .%s is a column or calls a function", name{f.name})
		}
	}
}

// callablesQuery looks up a JSON list of names among the visible functions, and the types, whose names work as functions too.
// Its columns: the name; whether one argument is enough; whether a row would do as that; whether it was defined in this database,
// and not by PostgreSQL or an extension.
const callablesQuery = `
	WITH wanted AS (SELECT pg_catalog.json_array_elements_text($1::pg_catalog.json)::pg_catalog.name AS name)
	SELECT p.proname, p.pronargs > 0 AND p.pronargs - p.pronargdefaults <= 1, t.typtype IN ('c', 'p', 'd') OR p.provariadic <> 0,
		p.pronamespace <> 'pg_catalog'::pg_catalog.regnamespace AND NOT EXISTS (
			SELECT FROM pg_catalog.pg_depend d WHERE d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e')
	FROM wanted JOIN pg_catalog.pg_proc p ON p.proname = wanted.name LEFT JOIN pg_catalog.pg_type t ON t.oid = p.proargtypes[0]
	WHERE pg_catalog.pg_function_is_visible(p.oid)
	UNION
	SELECT t.typname, true, false, false FROM wanted JOIN pg_catalog.pg_type t ON t.typname = wanted.name
	WHERE t.typtype <> 'c' AND pg_catalog.pg_type_is_visible(t.oid)`

// refuseCallables takes the rows of callablesQuery. It refuses fields that are calls, and a database's own function that shares
// a name with a built-in one, such as log(text).
func (r *postgresReader) refuseCallables(rows [][][]byte) {
	for _, row := range rows {
		function, takesOne, takesRow, own := name{string(row[0])}, string(row[1]) == "t", string(row[2]) == "t", string(row[3]) == "t"
		for _, f := range r.fields {
			if f.name == function[0] && takesOne && (takesRow || r.mayBeOnValue(f)) && (own || !r.mayCall(function)) {
				r.refuseFunction(f.offset, "function", function)
			}
		}
		for _, call := range r.builtins {
			if call.name == function[0] && own {
				r.refuse(ruleFunction, call.offset, "call the built-in one as pg_catalog."+function.String(),
					"function %s is not in the allowlist, and this call could reach it", name{r.Schema, call.name})
			}
		}
	}
}
