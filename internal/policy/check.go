package policy

// Checks holds the rules by which code is judged before it runs.
type Checks struct{}

// CommandRule allows a command for the uses that match.
type CommandRule struct{}

// SecondOpinion names who must agree before a run starts.
type SecondOpinion struct{}

func (p Policy) validateChecks() error { return nil }
