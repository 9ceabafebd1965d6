package cordon

import (
	"os"

	"github.com/cordon/cordon/internal/audit/alert"
	"github.com/cordon/cordon/internal/audit/live"
	"github.com/cordon/cordon/internal/escape"
)

type alertState struct{ watcher *alert.Watcher }

// startAlerts has the policy's rules listen to the record. A rule that could not send refuses the run.
func (r *runner) startAlerts() (err error) {
	if len(r.policy.Alerts) == 0 {
		return nil
	}
	r.alerting.watcher, err = alert.Watch(alert.Options{
		StateDir: r.stateDir, Run: r.result.ID, Label: r.policy.Label, Rules: r.policy.Alerts, Getenv: os.Getenv,
		Kill:   func(rule, why string) bool { return r.kill(live.Order{By: "alert rule " + rule, Reason: why}) },
		Record: r.recording.writer.Add,
	})
	if err == nil {
		r.recording.writer.Subscribe(r.alerting.watcher.Hear)
	}
	return err
}

// finishAlerts comes right after closeRecord, also if startAlerts failed.
func (r *runner) finishAlerts() {
	if r.alerting.watcher == nil {
		return
	}
	for _, line := range r.alerting.watcher.Close() {
		r.note("%s", r.masker.String(escape.Line(line)))
	}
}
