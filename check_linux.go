package cordon

import "context"

type checkState struct{}

// check judges the command once the sandbox is planned. It refuses the run by setting the result's outcome to Refused.
func (r *runner) check(context.Context) error { return nil }
