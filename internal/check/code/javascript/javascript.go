// Package javascript is the front end for JavaScript and TypeScript. esbuild judges the syntax and strips types
// and JSX, but does not show its tree; so its output is parsed again, and a source map leads back.
package javascript

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// lineBreaks are the characters that end a line of JavaScript.
const lineBreaks = "\r\n\u2028\u2029"

// Parse parses a source. Its name tells whether it may hold JSX. With syntaxOnly, the File is empty.
func Parse(ctx context.Context, name string, source []byte, typed, syntaxOnly bool) (*flow.File, *flow.Rejection, error) {
	if rejection := checkLimits(source, typed); rejection != nil {
		return nil, rejection, nil
	}
	result, err := transform(ctx, source, loader(name, typed))
	switch {
	case errors.Is(err, errSlow):
		return nil, &flow.Rejection{Limit: true, Message: err.Error()}, nil
	case err != nil:
		return nil, nil, err
	case len(result.Errors) > 0:
		return nil, reject(result.Errors[0]), nil
	case syntaxOnly:
		return &flow.File{}, nil, nil
	}

	places := &sourceMap{source: source, output: result.Code, encoded: result.Map}
	tree, err := js.Parse(parse.NewInputString(string(result.Code)), js.Options{})
	if err != nil && strings.Contains(err.Error(), "too many nested") {
		return nil, flow.TooDeep(0, 0), nil
	}
	file := &flow.File{}
	if problem, ok := errors.AsType[*parse.Error](err); ok {
		file.Doubts = []flow.Doubt{{
			Message: "the code has a construct that cannot be analysed: " + problem.Message,
			Fix:     "Write it with more common syntax.",
		}}
	} else if err != nil {
		return nil, nil, fmt.Errorf("parse JavaScript: %w", err)
	} else {
		file = reduce(tree, result.Code)
	}
	file.Locate = places.locate
	return file, nil, nil
}

func loader(name string, typed bool) api.Loader {
	switch extension := path.Ext(name); {
	case extension == ".tsx":
		return api.LoaderTSX
	case extension == ".jsx":
		return api.LoaderJSX
	case typed:
		return api.LoaderTS
	}
	return api.LoaderJS
}

func reject(message api.Message) *flow.Rejection {
	rejection := &flow.Rejection{Line: 1, Column: 1, Message: message.Text}
	if at := message.Location; at != nil {
		rejection.Line = at.Line
		rejection.Column = utf8.RuneCountInString(at.LineText[:min(at.Column, len(at.LineText))]) + 1
	}
	if strings.Contains(message.Text, "JSX syntax extension") {
		rejection.Message, rejection.Fix = "JSX is not plain JavaScript", "Put JSX in a .jsx or .tsx file, or do without it."
	}
	return rejection
}

// esbuild backtracks on some TypeScript, and cannot be interrupted. checkLimits refuses the known forms; a parse
// that still runs on is abandoned, and only a few may be left running before no more are started.
const (
	patience      = 20 * time.Second
	mostAbandoned = 2
)

var (
	abandoned atomic.Int32
	errSlow   = errors.New("the code took more than 20 seconds to parse")
)

func transform(ctx context.Context, source []byte, loader api.Loader) (api.TransformResult, error) {
	if abandoned.Load() >= mostAbandoned {
		return api.TransformResult{}, errors.New("the JavaScript parser is still busy with code that it gave up on; try again later, or restart this process")
	}
	done := make(chan api.TransformResult, 1)
	watch := time.AfterFunc(patience, func() { abandoned.Add(1) })
	go func() {
		done <- api.Transform(string(source), api.TransformOptions{
			Loader:           loader,
			Platform:         api.PlatformNode, // for browsers, process.env.NODE_ENV would be replaced
			Target:           api.ES2022,       // lowers decorators and "using" for the second parser
			Sourcemap:        api.SourceMapExternal,
			SourcesContent:   api.SourcesContentExclude,
			LegalComments:    api.LegalCommentsNone,
			MinifyWhitespace: true,
			// Node keeps an import whose names are unused, so it must not be taken for a type's.
			TsconfigRaw: `{"compilerOptions": {"verbatimModuleSyntax": true, "experimentalDecorators": true}}`,
		})
		if !watch.Stop() {
			abandoned.Add(-1)
		}
	}()
	select {
	case result := <-done:
		return result, nil
	case <-time.After(patience):
		return api.TransformResult{}, errSlow
	case <-ctx.Done():
		return api.TransformResult{}, context.Cause(ctx)
	}
}
