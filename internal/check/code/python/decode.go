package python

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/check/code/flow"
)

var errGarbled = errors.New("the interpreter's answer is garbled or cut short; it must be Python 3.8 or later")

// A decoder is the stack machine that reduce.py prints for. An instruction is a line: an operation, and
// perhaps a line number, a byte offset and an operand. It comes out of a sandbox, so nothing is assumed of it.
type decoder struct {
	scopes
	stack   []*flow.Expr
	other   flow.Expr // shared, as it has no place and no children
	garbled bool
}

// decode reads one source's instructions, and returns the text after them.
func (d *decoder) decode(text string) (result Result, rest string, err error) {
	d.stack = d.stack[:0]
	d.reset()
	for !d.garbled {
		line, after, whole := strings.Cut(text, "\n")
		if text = after; !whole {
			break
		}
		op, line, _ := strings.Cut(line, " ")
		row, line, _ := strings.Cut(line, " ")
		offset, operand, _ := strings.Cut(line, " ")
		pos := flow.Pos{Line: number(row), Offset: number(offset)}
		switch op {
		case "deep":
			result.Rejection = flow.TooDeep(int(pos.Line), int(pos.Offset))
		case "syntax":
			result.Rejection = &flow.Rejection{Line: max(int(pos.Line), 1), Column: max(int(pos.Offset), 1), Message: operand}
		case "end":
			if result.Rejection == nil {
				result.File = d.resolve()
			}
			return result, text, nil
		default:
			d.garbled = !d.express(op, pos, operand) && !d.state(op, pos, operand) || d.garbled
		}
	}
	return Result{}, "", errGarbled
}

func number(text string) int32 {
	if text == "" {
		return 0
	}
	n, _ := strconv.ParseInt(text, 10, 32)
	return int32(max(n, 0))
}

// express carries out an instruction that pushes an expression.
func (d *decoder) express(op string, pos flow.Pos, operand string) bool {
	var e *flow.Expr
	switch op {
	case "other":
		e = &d.other
	case "function":
		e = &flow.Expr{Op: flow.Function}
	case "name":
		e = d.read(operand, pos)
	case "text":
		e = &flow.Expr{Op: flow.Text, Pos: pos, Name: operand}
	case "import":
		e = &flow.Expr{Op: flow.Import, Pos: pos, Name: operand}
	case "importtop":
		e = &flow.Expr{Op: flow.ImportTop, Pos: pos, Name: operand}
	case "member":
		e = &flow.Expr{Op: flow.Member, Pos: pos, Name: operand, X: d.pop()}
	case "call":
		args := d.popMany(int(number(operand)))
		e = &flow.Expr{Op: flow.Call, Pos: pos, Args: args, X: d.pop()}
		d.noteRun()
	case "concat":
		e = &flow.Expr{Op: flow.Concat, Pos: pos, Args: d.popMany(2)}
	case "either":
		e = &flow.Expr{Op: flow.Either, Pos: pos, Args: d.popMany(int(number(operand)))}
	case "copy":
		value, variable := d.pop(), d.file.NewVar()
		d.file.Bind(variable, value)
		e = &flow.Expr{Op: flow.Variable, Pos: value.Pos, Var: variable}
		d.stack = append(d.stack, new(*e))
	default:
		return false
	}
	d.stack = append(d.stack, e)
	return true
}

// state carries out any other instruction.
func (d *decoder) state(op string, pos flow.Pos, operand string) bool {
	switch op {
	case "escape":
		if e := d.pop(); e != &d.other {
			d.file.Escapes = append(d.file.Escapes, e)
		}
	case "pass":
		d.file.Escapes = append(d.file.Escapes, d.read(operand, pos))
	case "bindother":
		d.bind(operand, &d.other)
	case "drop":
		d.file.Drops = append(d.file.Drops, d.pop())
	case "store":
		d.file.Drops = append(d.file.Drops, &flow.Expr{Op: flow.Store, Pos: pos, Name: operand, X: d.pop()})
	case "bind":
		d.bind(operand, d.pop())
	case "walrus":
		d.bindWalrus(operand, d.pop())
	case "def":
		d.file.Methods = append(d.file.Methods, operand)
		d.bind(operand, d.pop())
	case "unbind":
		d.bind(operand, &d.other)
		d.unbound[operand] = true
	case "star":
		d.star(d.pop())
	case "global", "nonlocal":
		d.current.declared[operand] = op
	case "runs":
		d.noteRun()
	case "scope":
		d.open(operand)
	case "endscope":
		return d.close()
	case "block":
		d.current.blocks = append(d.current.blocks, nil)
	case "endblock":
		return d.current.endBlock()
	default:
		return false
	}
	return true
}

func (d *decoder) pop() *flow.Expr {
	if len(d.stack) == 0 {
		d.garbled = true
		return &d.other
	}
	e := d.stack[len(d.stack)-1]
	d.stack = d.stack[:len(d.stack)-1]
	return e
}

func (d *decoder) popMany(count int) []*flow.Expr {
	start := len(d.stack) - count
	if start < 0 {
		d.garbled = true
		return nil
	}
	popped := slices.Clone(d.stack[start:])
	d.stack = d.stack[:start]
	return popped
}
