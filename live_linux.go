package cordon

type liveState struct{}

// register comes before the sandbox is launched. It refuses the run by an error, or by setting the result's outcome to Refused.
func (r *runner) register() error { return nil }

// announce comes just before the program starts, and refuses as register does.
func (r *runner) announce() error { return nil }

// wasKilled is asked once the program has ended, and again just before anything is applied.
func (r *runner) wasKilled() bool { return false }

// unregister comes when nothing of the sandbox is left, also if register failed.
func (r *runner) unregister() error { return nil }
