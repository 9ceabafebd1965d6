// Package javascript is the front end for JavaScript and TypeScript. esbuild judges the syntax and strips types
// and JSX, but does not show its tree; so its output is parsed again, and a source map leads back.
package javascript

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"

	"github.com/cordon/cordon/internal/check/code/flow"
)

// lineBreaks are the characters that end a line of JavaScript.
const lineBreaks = "\r\n\u2028\u2029"

// Parse parses a source. Its name tells whether it may hold JSX.
func Parse(ctx context.Context, name string, source []byte, typed bool) (*flow.File, *flow.Rejection, error) {
	if rejection := checkLimits(source, typed); rejection != nil {
		return nil, rejection, nil
	}
	result, err := stripWithinBounds(ctx, source, loader(name, typed), typed)
	switch {
	case errors.Is(err, errDeep):
		return nil, flow.TooDeep(0, 0), nil
	case errors.Is(err, errCostly):
		return nil, &flow.Rejection{Limit: true, Message: err.Error()}, nil
	case err != nil:
		return nil, nil, err
	case result.Rejection != nil:
		return nil, result.Rejection, nil
	}

	places := &sourceMap{source: source, output: result.Code, encoded: result.Map}
	tree, err := js.Parse(parse.NewInputString(string(result.Code)), js.Options{})
	if err != nil { // CommonJS may return at its top level, as the body of a function does
		if body, bodyErr := js.Parse(parse.NewInputString(string(result.Code)), js.Options{Inline: true}); bodyErr == nil {
			tree, err = body, nil
		}
	}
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
