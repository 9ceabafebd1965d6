package cordon

type alertState struct{}

// startAlerts comes right after openRecord.
func (r *runner) startAlerts() error { return nil }

// finishAlerts comes right after closeRecord, also if startAlerts failed.
func (r *runner) finishAlerts() {}
