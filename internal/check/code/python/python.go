// Package python is the front end for Python. The interpreter's own parser reads the sources, in a sandbox,
// and reduce.py prints what it found. Scopes are resolved here.
package python

import (
	"bytes"
	"context"
	_ "embed" // for reduce.py
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/check/code/flow"
)

//go:embed reduce.py
var reducer string

// Run runs python3 in a sandbox.
type Run = func(ctx context.Context, args []string, stdin []byte) ([]byte, error)

// A Result is a parsed source, or why there is none.
type Result struct {
	File      *flow.File
	Rejection *flow.Rejection
	// Standard holds the names of the interpreter's standard modules.
	Standard map[string]bool
}

// A batch below the least size is not worth another interpreter. The greatest bounds what one prints.
const (
	leastBatch    = 256 << 10
	greatestBatch = 4 << 20
	mostAtOnce    = 8
)

// Parse parses all the sources, with one interpreter unless there is work for several.
func Parse(ctx context.Context, run Run, sources [][]byte) ([]Result, error) {
	total := 0
	for _, source := range sources {
		total += len(source)
	}
	workers := min(runtime.GOMAXPROCS(0), mostAtOnce)
	target := min(max(total/workers+1, leastBatch), greatestBatch)

	results := make([]Result, len(sources))
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	slots := make(chan struct{}, workers)
	var group sync.WaitGroup
	for start := 0; start < len(sources) && ctx.Err() == nil; {
		end := start
		for size := 0; end < len(sources) && size < target; end++ {
			size += len(sources[end])
		}
		batch, into := sources[start:end], results[start:end]
		slots <- struct{}{}
		group.Go(func() {
			if err := parseBatch(ctx, run, batch, into); err != nil {
				fail(err)
			}
			<-slots
		})
		start = end
	}
	group.Wait()
	return results, context.Cause(ctx)
}

func parseBatch(ctx context.Context, run Run, sources [][]byte, results []Result) error {
	var input bytes.Buffer
	for _, source := range sources {
		fmt.Fprintf(&input, "%d\n%s", len(source), source)
	}
	// -I and -S keep the current folder, the environment and site-packages out of the parser.
	output, err := run(ctx, []string{"-I", "-S", "-c", reducer, strconv.Itoa(flow.MaxDepth)}, input.Bytes())
	if err != nil {
		return fmt.Errorf("parse Python: %w", err)
	}
	names, rest, _ := strings.Cut(string(output), "\n")
	standard := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		standard[name] = true
	}
	d := new(decoder)
	for i, source := range sources {
		if results[i], rest, err = d.decode(rest); err != nil {
			return fmt.Errorf("parse Python: %w", err)
		}
		results[i].Standard = standard
		if file := results[i].File; file != nil {
			file.Locate = func(pos flow.Pos) (int, int) {
				line := flow.Line(source, int(pos.Line), "\r\n")
				return int(pos.Line), utf8.RuneCount(line[:min(int(pos.Offset), len(line))]) + 1
			}
			file.Doubts = doubtEncoding(source)
		}
	}
	if rest != "" {
		return errors.New("parse Python: the interpreter printed more than was asked for")
	}
	return nil
}

var (
	declaredEncoding = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)`) })
	plainEncoding    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(utf[-_]?8|(us-)?ascii|latin|iso[-_]?8859|(cp|windows-)125\d)`)
	})
)

// doubtEncoding refuses an encoding such as UTF-7, in which a comment can hide code or code a comment. Python
// obeys the declaration in a file but not after -c, so the same text would be two programs.
func doubtEncoding(source []byte) []flow.Doubt {
	for number := 1; number <= 2; number++ {
		line := flow.Line(source, number, "\r\n")
		if !bytes.Contains(line, []byte("coding")) {
			continue
		}
		if match := declaredEncoding().FindSubmatch(line); match != nil && !plainEncoding().Match(match[1]) {
			return []flow.Doubt{{
				Pos:     flow.Pos{Line: int32(number)},
				Message: fmt.Sprintf("the encoding %s can make the code differ from how it reads", match[1]),
				Fix:     "Write the file in UTF-8, and remove the coding comment.",
			}}
		}
	}
	return nil
}

// GuessImports lists the modules that a source seems to import, by the look of its lines. It lets a whole tree
// go to one interpreter. No verdict depends on it.
func GuessImports(source []byte) []string {
	var modules []string
	from := "" // set within a from-import that goes on over lines
	for line := range bytes.Lines(source) {
		line = bytes.TrimSpace(line)
		if from == "" && !bytes.HasPrefix(line, []byte("import ")) && !bytes.HasPrefix(line, []byte("from ")) {
			continue
		}
		text, _, _ := strings.Cut(string(line), "#")
		words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t,();", r) })
		switch {
		case from != "":
		case len(words) > 2 && words[0] == "from" && words[2] == "import":
			from, words = strings.TrimSuffix(words[1], ".")+".", words[3:]
		case words[0] == "import":
			modules = append(modules, words[1:]...)
			continue
		default:
			continue
		}
		for _, name := range words {
			modules = append(modules, from+name)
		}
		if text = strings.TrimSpace(text); !strings.HasSuffix(text, "(") && !strings.HasSuffix(text, ",") {
			from = ""
		}
	}
	return modules
}
