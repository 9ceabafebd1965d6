package score

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon/cordon/internal/advice"
)

// A node is a value of JSON or TOML with its line, which the libraries' decoders forget.
type node struct {
	shape shape
	name  string // as a member of a table
	text  string // of a scalar; empty for null
	items []*node
	line  int
}

type shape int

const (
	scalar shape = iota
	list
	table
)

// member returns the first member that has one of the names, however it is spelled, or nil.
func (n *node) member(names ...string) *node {
	for _, name := range names {
		if i := slices.IndexFunc(n.items, func(m *node) bool { return folded(m.name) == name }); i >= 0 && n.shape == table {
			return n.items[i]
		}
	}
	return nil
}

// String returns a scalar's text, or the texts in a list or a table, joined. A nil node has none.
func (n *node) String() string {
	if n == nil {
		return ""
	}
	parts := []string{strings.TrimSpace(n.text)}
	for _, item := range n.items {
		if text := item.String(); n.shape == table && text != "" {
			parts = append(parts, item.name+": "+text)
		} else {
			parts = append(parts, text)
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// lineCounter turns rising offsets into lines, in one pass.
type lineCounter struct {
	text         []byte
	offset, line int
}

func (c *lineCounter) at(offset int) int {
	if offset = min(offset, len(c.text)); offset > c.offset {
		c.line, c.offset = c.line+bytes.Count(c.text[c.offset:offset], []byte("\n")), offset
	}
	return c.line + 1
}

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxDepth)

func (f *file) tree() (*node, error) {
	if f.format == "toml" {
		return f.tomlTree()
	}
	decoder, lines := json.NewDecoder(bytes.NewReader(f.text)), &lineCounter{text: f.text}
	decoder.UseNumber()
	all := &node{shape: list, line: 1} // JSON Lines has several
	for {
		value, err := jsonValue(decoder, lines, 0)
		switch {
		case errors.Is(err, io.EOF) && len(all.items) == 1:
			return all.items[0], nil
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, f.at(lines.at(int(decoder.InputOffset())), advice.Input(fmt.Errorf("not JSON: %w", err), "check the commas, quotes and brackets there"))
		}
		all.items = append(all.items, value)
	}
}

func jsonValue(decoder *json.Decoder, lines *lineCounter, depth int) (*node, error) {
	next := func(first bool) (json.Token, error) {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && (depth > 0 || !first) {
			err = io.ErrUnexpectedEOF
		}
		return token, err
	}
	token, err := next(true)
	n := &node{line: lines.at(int(decoder.InputOffset()))}
	switch _, opens := token.(json.Delim); {
	case err != nil || token == nil:
		return n, err
	case !opens:
		n.text = fmt.Sprint(token)
		return n, nil
	case depth >= maxDepth:
		return nil, errTooDeep
	}
	if n.shape = list; token == json.Delim('{') {
		n.shape = table
	}
	for decoder.More() {
		var name json.Token
		if n.shape == table {
			if name, err = next(false); err != nil {
				return nil, err
			}
		}
		item, err := jsonValue(decoder, lines, depth+1)
		if err != nil {
			return nil, err
		}
		item.name, _ = name.(string)
		n.items = append(n.items, item)
	}
	_, err = next(false)
	return n, err
}

func (f *file) tomlTree() (*node, error) {
	// The decoder judges what the parser alone lets pass, such as a key that is set twice.
	if err := toml.Unmarshal(f.text, new(struct{})); err != nil {
		line := 1
		if placed := (*toml.DecodeError)(nil); errors.As(err, &placed) {
			line, _ = placed.Position()
		}
		return nil, f.at(line, advice.Input(fmt.Errorf("not TOML: %.200s", strings.TrimPrefix(err.Error(), "toml: ")), `put text in "straight quotes", and set each key once`))
	}
	var parser unstable.Parser
	parser.Reset(f.text)
	b := tomlBuilder{lineCounter{text: f.text}}
	root := &node{shape: table, line: 1}
	for open, depth := root, 0; parser.NextExpression(); {
		var err error
		switch expression := parser.Expression(); expression.Kind {
		case unstable.KeyValue:
			err = b.pair(open, expression, depth)
		case unstable.ArrayTable:
			open, depth, err = b.reach(root, expression, 0)
			entry := &node{shape: table, line: b.line + 1}
			open.shape, open.items, open = list, append(open.items, entry), entry
		default:
			open, depth, err = b.reach(root, expression, 0)
		}
		if err != nil {
			return nil, f.at(b.line+1, advice.Input(err, "docs/score.md has examples"))
		}
	}
	return root, parser.Error()
}

type tomlBuilder struct{ lineCounter }

// reach returns the node that a dotted key names, and makes the tables on the way.
func (b *tomlBuilder) reach(from *node, expression *unstable.Node, depth int) (*node, int, error) {
	for parts := expression.Key(); parts.Next(); depth++ {
		if from.shape == list && len(from.items) > 0 {
			from = from.items[len(from.items)-1]
		}
		name, line := string(parts.Node().Data), b.at(int(parts.Node().Raw.Offset))
		i := slices.IndexFunc(from.items, func(m *node) bool { return m.name == name })
		switch {
		case depth >= maxDepth:
			return from, depth, errTooDeep
		case i < 0 && len(from.items) >= maxSubjects:
			return from, depth, fmt.Errorf("a table has more than %d keys", maxSubjects)
		case i < 0:
			i, from.items = len(from.items), append(from.items, &node{shape: table, name: name, line: line})
		}
		from = from.items[i]
	}
	return from, depth, nil
}

func (b *tomlBuilder) pair(in *node, pair *unstable.Node, depth int) error {
	n, depth, err := b.reach(in, pair, depth)
	if err != nil {
		return err
	}
	return b.fill(n, pair.Value(), depth)
}

func (b *tomlBuilder) fill(n *node, value *unstable.Node, depth int) (err error) {
	switch {
	case value.Kind != unstable.Array && value.Kind != unstable.InlineTable:
		n.shape, n.text = scalar, string(value.Data)
	case depth >= maxDepth:
		return errTooDeep
	case value.Kind == unstable.Array:
		n.shape = list
	}
	for children := value.Children(); err == nil && children.Next(); {
		if n.shape == table {
			err = b.pair(n, children.Node(), depth)
			continue
		}
		item := &node{shape: table, line: b.at(int(children.Node().Raw.Offset))}
		n.items = append(n.items, item)
		err = b.fill(item, children.Node(), depth+1)
	}
	return err
}
