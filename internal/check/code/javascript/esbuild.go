package javascript

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// stripped is a source as plain JavaScript with its source map, or else why it does not parse.
type stripped struct {
	Code, Map []byte
	Rejection *flow.Rejection
}

func strip(source []byte, loader api.Loader) stripped {
	result := api.Transform(string(source), api.TransformOptions{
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
	if len(result.Errors) > 0 {
		return stripped{Rejection: reject(result.Errors[0])}
	}
	return stripped{Code: result.Code, Map: result.Map}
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

// With no child to stop, a parse that runs on is abandoned, and only a few may be left running before no more
// are started. weigh refuses the known causes of that.
const (
	patience      = 10 * time.Second
	mostAbandoned = 2
)

var abandoned atomic.Int32

func stripWithinBounds(ctx context.Context, source []byte, loader api.Loader, typed bool) (stripped, error) {
	switch cheap, tooCostly := weigh(source, typed); {
	case cheap:
		return strip(source, loader), nil
	case executable != "":
		return stripInChild(ctx, source, loader)
	case tooCostly != nil:
		return stripped{Rejection: tooCostly}, nil
	case abandoned.Load() >= mostAbandoned:
		return stripped{}, errors.New("the JavaScript parser is still busy with code that it gave up on; try again later, or restart this process")
	}
	done := make(chan stripped, 1)
	watch := time.AfterFunc(patience, func() { abandoned.Add(1) })
	go func() {
		done <- strip(source, loader)
		if !watch.Stop() {
			abandoned.Add(-1)
		}
	}()
	select {
	case result := <-done:
		return result, nil
	case <-time.After(patience):
		return stripped{}, errCostly
	case <-ctx.Done():
		return stripped{}, context.Cause(ctx)
	}
}
