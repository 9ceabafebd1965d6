package repair

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/check/reply"
)

// compileSchema gives the validator no loader, so a $ref never reads a file or the network.
func compileSchema(text []byte) (*jsonschema.Resolved, error) {
	if text == nil {
		return nil, nil
	}
	var schema jsonschema.Schema
	var resolved *jsonschema.Resolved
	err := json.Unmarshal([]byte(reply.Clean(string(text))), &schema)
	if err == nil {
		// The validator knows each draft by one spelling, and would take any other for a fault in the output.
		switch draft := schema.Schema; {
		case strings.Contains(draft, "/draft-07/"):
			schema.Schema = "http://json-schema.org/draft-07/schema#"
		case draft == "" || strings.Contains(draft, "/2020-12/"):
			schema.Schema = ""
		default:
			err = fmt.Errorf("its $schema is %q", draft)
		}
	}
	if err == nil {
		resolved, err = schema.Resolve(nil)
	}
	if err != nil {
		return nil, advice.Input(fmt.Errorf("cannot use the JSON Schema: %w", err), "give one self-contained schema of draft 2020-12 or 7")
	}
	return resolved, nil
}

func (a *attempt) checkOutput(context.Context) error {
	if a.MaxBytes > 0 && len(a.output) > a.MaxBytes {
		a.fail(StepSize, fmt.Sprintf("The output has %d bytes, and may have %d at most.", len(a.output), a.MaxBytes))
	} else if a.schema != nil {
		a.checkSchema()
	}
	return nil
}

func (a *attempt) checkSchema() {
	var value any
	if wrong := json.Unmarshal(a.output, &value); wrong != nil {
		a.fail(StepSchema, "The output is not one JSON value: "+wrong.Error()+".", a.quote("Standard output", string(a.output)))
	} else if wrong := a.schema.Validate(value); wrong != nil {
		a.fail(StepSchema, "The output does not fit the JSON Schema.", a.quote("Reason", wrong.Error()), a.quote("Standard output", string(a.output)))
	}
}
