package cordon

import "context"

// Diagnosis is one thing that Doctor looked at.
type Diagnosis struct {
	Name string `json:"name"`
	// Status is "ok"; "limited", where runs work with less; or "failed", where they do not start.
	Status string `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Doctor reports what this host can enforce, and how to mend what it cannot. It tries a real sandbox.
func Doctor(ctx context.Context) ([]Diagnosis, error) { return doctor(ctx) }
