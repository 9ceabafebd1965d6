package sqlcheck

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/advice"
)

// dialectOf returns Postgres for a PostgreSQL URL, SQLite for a path, and nothing for nothing.
func dialectOf(database string) Dialect {
	switch {
	case database == "":
		return ""
	case strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://"):
		return Postgres
	}
	return SQLite
}

// complete checks a policy and fills in its defaults. No error quotes a database's URL, which can hold a password.
func (p *Policy) complete(run bool) error {
	p.Dialect = cmp.Or(p.Dialect, dialectOf(p.Database))
	switch {
	case p.Dialect == "":
		return advice.Input(errors.New("no dialect is set"), "use %s or %s", SQLite, Postgres)
	case p.Dialect != SQLite && p.Dialect != Postgres:
		return advice.Input(fmt.Errorf("unknown dialect %q", p.Dialect), "use %s or %s", SQLite, Postgres)
	case run && p.Database == "":
		return advice.Input(errors.New("a query needs a database"), "give an SQLite file or a PostgreSQL URL")
	case p.Timeout < 0 || p.MaxRows < 0 || p.MaxBytes < 0:
		return advice.Input(errors.New("a limit is negative"), "give a positive one")
	case p.Dialect == SQLite && p.Schema != "":
		return advice.Input(errors.New("an SQLite database has only one schema"), "leave the schema out")
	case p.Dialect == SQLite && (strings.Contains(p.Database, "://") || strings.Contains(p.Database, "password=")):
		return advice.Input(errors.New("the database is not an SQLite file's path"), "give a path, or a postgres:// URL with the dialect %s", Postgres)
	}
	p.Timeout, p.MaxRows, p.MaxBytes = cmp.Or(p.Timeout, DefaultTimeout), cmp.Or(p.MaxRows, DefaultMaxRows), cmp.Or(p.MaxBytes, DefaultMaxBytes)
	if p.Dialect == Postgres {
		p.Schema = cmp.Or(p.Schema, "public")
		return nil
	}
	if p.Database == "" {
		return nil
	}
	if info, err := os.Stat(p.Database); err != nil || !info.Mode().IsRegular() {
		return advice.Input(cmp.Or(err, fmt.Errorf("%s is not a file", p.Database)), "give the path of an SQLite database")
	}
	var err error
	p.Database, err = filepath.Abs(p.Database) // so that SQLite never reads it as a URI or as :memory:
	return err
}

// name is a table, function or type, with its schema first if it has one. Its parts are as the database compares them.
type name []string

// String spells the name as SQL does, so that different names never read the same.
func (n name) String() string {
	parts := make([]string, len(n))
	for i, part := range n {
		parts[i] = part
		if strings.Trim(part, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" || part == "" {
			parts[i] = quote(part)
		}
	}
	return strings.Join(parts, ".")
}

func (n name) last() string { return n[len(n)-1] }

func quote(identifier string) string { return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"` }

// fold lowers ASCII letters only, as both databases do. Unicode's rules would take the Kelvin sign for a k.
func fold(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}

// parseName reads an entry of an allowlist. A name with spaces needs no quotes, since a shell would eat them.
func parseName(entry string, dialect Dialect) (name, error) {
	var parts name
	for rest, more := strings.TrimSpace(entry), true; more; {
		var part string
		if strings.HasPrefix(rest, `"`) {
			end := quotedEnd(rest, 0)
			part, rest = unquote(rest[:end]), rest[end:]
			if rest, more = strings.CutPrefix(rest, "."); !more && rest != "" {
				part = ""
			}
		} else if part, rest, more = strings.Cut(rest, "."); part == "*" {
			part = ""
		} else {
			part = fold(part)
		}
		if part == "" || len(parts) == 2 {
			return nil, advice.Input(fmt.Errorf("cannot read %q as a name", entry), `list each one as orders, sales.orders or "Order Items"`)
		}
		if dialect == SQLite {
			part = fold(part)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// allowlist holds names as key spells them.
type allowlist map[string]bool

func newAllowlist(entries []string, dialect Dialect, key func(name) string) (allowlist, error) {
	list := allowlist{}
	for _, entry := range entries {
		parsed, err := parseName(entry, dialect)
		if err != nil {
			return nil, err
		}
		list[key(parsed)] = true
	}
	return list, nil
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
