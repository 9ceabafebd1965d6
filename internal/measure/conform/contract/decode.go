package contract

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

// Bounds on one file. A contract is a page of text.
const (
	MaxSize    = 256 << 10
	maxKeys    = 5000
	maxSeconds = 3600
)

// Error is a mistake in a file, with its fix.
type Error struct {
	Line    int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

// Document is a TOML file that remembers where its keys are.
type Document struct {
	values map[string]any
	// places is keyed by dotted path. An item of a list of tables has its index in the path: "fixture.2.mode".
	places map[string]place
}

type place struct {
	line    int
	literal string // of an integer, whose base the decoder forgets
}

// ReadTOML parses a file, however an editor saved it.
func ReadTOML(content []byte) (*Document, *Error) {
	if len(content) > MaxSize {
		return nil, &Error{1, fmt.Sprintf("the file is larger than %d KiB; make large fixtures in [setup]", MaxSize>>10)}
	}
	text, err := load.Text(content)
	if err != nil {
		valid := len(text) - len(bytes.TrimLeftFunc(text, func(r rune) bool { return r != 0 && r != '\ufffd' }))
		return nil, &Error{1 + bytes.Count(text[:valid], []byte("\n")), err.Error()}
	}
	d := &Document{places: map[string]place{}}
	if problem := d.locate(text); problem != nil {
		return nil, problem
	}
	if err := toml.Unmarshal(text, &d.values); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = syntax.Position()
		}
		return nil, &Error{line, "not TOML: " + strings.TrimPrefix(err.Error(), "toml: ") + syntaxHint(text, line)}
	}
	return d, nil
}

func syntaxHint(text []byte, number int) string {
	lines := strings.Split(string(text), "\n")
	switch line := lines[min(max(number, 1), len(lines))-1]; {
	case strings.HasPrefix(line, "```"):
		return "; remove the Markdown fence"
	case strings.ContainsAny(line, "“”‘’"):
		return `; use straight quotes (")`
	case strings.Contains(line, "\u00a0"):
		return "; replace the no-break space with a plain one"
	case strings.Contains(line, `\`):
		return "; put text with a backslash in '''triple single quotes'''"
	}
	return ""
}

// locate notes the line of every key. It leaves syntax errors to the decoder, which words them better.
func (d *Document) locate(text []byte) *Error {
	var parser unstable.Parser
	parser.Reset(text)
	line, counted := 1, 0
	items := map[string]int{}
	name := func(prefix string, node *unstable.Node) string {
		for keys := node.Key(); keys.Next(); {
			if count, isList := items[prefix]; isList && node.Kind != unstable.KeyValue {
				prefix = join(prefix, strconv.Itoa(count-1))
			}
			if offset := int(keys.Node().Raw.Offset); offset > counted {
				line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
			}
			if prefix = join(prefix, string(keys.Node().Data)); d.places[prefix].line == 0 {
				d.places[prefix] = place{line: line}
			}
			if len(prefix) > 1024 {
				break
			}
		}
		return prefix
	}
	var visit func(path string, value *unstable.Node, depth int) bool
	visit = func(path string, value *unstable.Node, depth int) bool {
		if value.Kind == unstable.Integer {
			d.places[path] = place{line, string(value.Data)}
		}
		fits := depth <= 8 && len(d.places) <= maxKeys && len(path) <= 1024
		for i, children := 0, value.Children(); fits && children.Next(); i++ {
			if child := children.Node(); child.Kind == unstable.KeyValue {
				fits = visit(name(path, child), child.Value(), depth+1)
			} else {
				fits = visit(join(path, strconv.Itoa(i)), child, depth+1)
			}
		}
		return fits
	}
	for table := ""; parser.NextExpression(); {
		fits := len(d.places) <= maxKeys
		switch node := parser.Expression(); node.Kind {
		case unstable.KeyValue:
			fits = visit(name(table, node), node.Value(), 0)
		case unstable.ArrayTable:
			list := name("", node)
			table = join(list, strconv.Itoa(items[list]))
			items[list]++
			d.places[table] = place{line: line}
		default:
			table = name("", node)
		}
		if !fits || len(table) > 1024 {
			return &Error{line, "too many keys, or nested too deeply; check that it is the right file"}
		}
	}
	return nil
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// Has reports whether the file sets a key.
func (d *Document) Has(path string) bool { return d.places[path].line > 0 }

// Errorf blames the line of a key, or else that of the nearest table around it.
func (d *Document) Errorf(path, format string, args ...any) *Error {
	for !d.Has(path) && path != "" {
		path = path[:max(strings.LastIndexByte(path, '.'), 0)]
	}
	return &Error{max(d.places[path].line, 1), fmt.Sprintf(format, args...)}
}

// Decode fills a struct by its JSON names. It refuses an unknown key, lest a typing slip weaken a policy,
// and goes on after a mistake, so that a broken contract still has its id. It returns the first by line.
func (d *Document) Decode(into any) *Error {
	return d.assign(reflect.ValueOf(into).Elem(), d.values, "")
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

func keysOf(table reflect.Type) []string {
	var keys []string
	for field := range table.Fields() {
		keys = append(keys, keyOf(field))
	}
	return keys
}

// spoken drops the indexes from a path.
func spoken(path string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(path, "."), func(part string) bool {
		return strings.Trim(part, "0123456789") == ""
	}), ".")
}

func (d *Document) assign(to reflect.Value, value any, path string) *Error {
	wrong := func(want string) *Error { return d.Errorf(path, "%s must be %s", spoken(path), want) }
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return d.assign(to.Elem(), value, path)
	case reflect.Slice:
		items, isList := value.([]any)
		to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
		if !isList { // one value stands for a list of one
			to.Set(reflect.MakeSlice(to.Type(), 1, 1))
			return d.assign(to.Index(0), value, path)
		}
		for i, item := range items {
			if problem := d.assign(to.Index(i), item, join(path, strconv.Itoa(i))); problem != nil {
				return problem
			}
		}
		return nil
	case reflect.Struct, reflect.Map:
		if pattern, alone := value.(string); alone && to.Type() == reflect.TypeFor[Glob]() {
			value = map[string]any{"pattern": pattern, "read": true, "write": true}
		}
		table, ok := value.(map[string]any)
		if !ok {
			return wrong("a table, such as [" + spoken(path) + "]")
		}
		return d.assignTable(to, table, path)
	case reflect.Interface:
		to.Set(reflect.ValueOf(value))
		return nil
	}
	scalar, want := scalarFor(to.Interface(), value, d.places[path].literal)
	if want != "" {
		return wrong(want)
	}
	to.Set(reflect.ValueOf(scalar).Convert(to.Type()))
	return nil
}

func (d *Document) assignTable(to reflect.Value, table map[string]any, path string) (first *Error) {
	if to.Kind() == reflect.Map {
		to.Set(reflect.MakeMap(to.Type()))
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		var problem *Error
		if to.Kind() == reflect.Map {
			item := reflect.New(to.Type().Elem()).Elem()
			problem = d.assign(item, table[key], join(path, key))
			to.SetMapIndex(reflect.ValueOf(key), item)
		} else if keys := keysOf(to.Type()); slices.Contains(keys, key) {
			problem = d.assign(to.Field(slices.Index(keys, key)), table[key], join(path, key))
		} else {
			problem = d.Errorf(join(path, key), "unknown key %.80q; %s", join(spoken(path), key), suggest(key, keys, path))
		}
		if problem != nil && (first == nil || problem.Line < first.Line) {
			first = problem
		}
	}
	return first
}

func suggest(key string, keys []string, table string) string {
	if table != "" && slices.Contains(keysOf(reflect.TypeFor[Contract]()), key) {
		return "a key of the whole contract goes above the first [table]"
	}
	return policy.Choose(key, keys)
}

// scalarFor converts a value for a field of the same type as kind, or says what it should have been.
func scalarFor(kind, value any, literal string) (scalar any, want string) {
	text, isText := value.(string)
	number, isInteger := value.(int64)
	switch kind.(type) {
	case bool:
		if _, ok := value.(bool); !ok {
			want = "true or false"
		}
	case int:
		if !isInteger || number < 0 || number > math.MaxInt32 {
			want = "a whole number, not negative, without quotes"
		}
	case Seconds:
		seconds, isFloat := value.(float64)
		if isInteger {
			seconds = float64(number)
		}
		if inRange := seconds >= 0 && seconds <= maxSeconds; !inRange || !isFloat && !isInteger {
			want = fmt.Sprintf("a number of seconds, up to %d", maxSeconds)
		}
	case Size:
		if isText {
			number, _ = policy.ParseSize(text) // a failure gives no positive size
		}
		if value = number; number <= 0 {
			want = `a size, such as "64M" or a number of bytes`
		}
	case Mode:
		if isInteger {
			text = literal
		}
		mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
		if value = mode; err != nil {
			want = `octal digits, such as "0644"`
		}
	case Pattern:
		if _, err := regexp.Compile(text); err != nil || text == "" {
			want = "a regular expression in RE2's syntax, which has no look-around"
		}
	default:
		if !isText || strings.Contains(text, "\x00") {
			want = "text in quotes, without NUL"
		}
	}
	return value, want
}
