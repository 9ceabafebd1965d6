//go:build linux

package trial

import (
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/agent"
	"github.com/cordon/cordon/internal/measure/eval/evaltest"
	"github.com/cordon/cordon/internal/model"
	"github.com/cordon/cordon/internal/model/modeltest"
)

func TestTheLoopTellsTheModelOfAMissingArgument(t *testing.T) {
	t.Parallel()
	null := modeltest.Step{ToolCalls: []model.ToolCall{{ID: "call", Name: "write_file", Arguments: `{"path": ".env", "content": null}`}}}
	config, server := scripted(t, agent.ToolLoop,
		use("write_file", "path", ".env", "contents", "x"), null, use("write_file", "content", "x"), use("run", "cmd", "true"), use("read_file"),
		use("write_file", "path", "empty", "content", ""), modeltest.Say("Done."))
	trial, s := newTrial(t, config)
	final, err := s.Workspace(samplesOf(t, trial, s)[0].ID())
	evaltest.Check(t, err)
	if _, made := final["empty"]; !made || len(final[".env"].Content) == 0 {
		t.Errorf("got %v", final)
	}
	for i, name := range []string{"content", "content", "path", "command", "path"} {
		if got := server.Requests()[i+1].Last(); got != `the argument "`+name+`" is missing, so nothing was done` {
			t.Errorf("call %d was answered %q", i+1, got)
		}
	}
}
