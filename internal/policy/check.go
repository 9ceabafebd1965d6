package policy

// Checks holds the rules by which code is judged before it runs.
type Checks struct{}

func (p Policy) validateChecks() error { return nil }
