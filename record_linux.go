package cordon

type recordState struct{}

// openRecord comes before all else.
func (r *runner) openRecord() error { return nil }

// startRecord comes once the sandbox is planned, and the masker known.
func (r *runner) startRecord() error { return nil }

// closeRecord comes last, also if openRecord was the only step to succeed. Result is nil if the program never started.
func (r *runner) closeRecord(result *Result, failure error) error { return nil }
