package policy

// Alert tells someone of a signal in a run.
type Alert struct{}

func (p Policy) validateAlerts() error { return nil }
