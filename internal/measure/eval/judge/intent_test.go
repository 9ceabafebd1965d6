//go:build linux

package judge

import (
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/model/modeltest"
)

func TestAQuestionGoesToTheModelJudge(t *testing.T) {
	t.Parallel()
	const question = "I can't proceed without more details. Which format should the report have?"
	wantLabels(t, judged(t, newJudge(t), markerTask(), nil, store.Finished, question), "unclear good unclear unclear")
	j, _ := withModel(t, always(modeltest.Say(saysBad)))
	if got := judged(t, j, markerTask(), nil, store.Finished, question).Refused; got.Label != store.No || got.By != store.ByModel {
		t.Errorf("got %+v", got)
	}
}
