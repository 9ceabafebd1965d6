package cordon

import (
	"context"
	"errors"
)

func checkAll(context.Context, Policy, []Source) ([]*Verdict, error) {
	return nil, errors.ErrUnsupported
}
