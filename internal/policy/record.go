package policy

// Record says what a run's record holds.
type Record struct{}

func (p Policy) validateRecord() error { return nil }
