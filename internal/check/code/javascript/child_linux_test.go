package javascript

import (
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	Isolate()
	os.Exit(m.Run())
}

func TestCostlyCodeIsStopped(t *testing.T) {
	t.Parallel()
	const hide = "if (a) /`/; " // the quick scan takes all that follows for a template
	for _, c := range []struct{ source, want string }{
		{hide + strings.Repeat("a ? (b) : c => ", 60) + "d", errCostly.Error()},
		{doublingEnum(27), errCostly.Error()},
		{hide + strings.Repeat("[']',", 25_000) + "1" + strings.Repeat("]", 25_000), "nested too deeply"},
	} {
		if rejection := checkLimits([]byte(c.source), true); rejection != nil {
			t.Fatalf("%.40q never reaches the parser: %v", c.source, rejection)
		}
		_, rejection, err := Parse(t.Context(), "", []byte(c.source), true)
		if err != nil || rejection == nil || !rejection.Limit || !strings.Contains(rejection.Message, c.want) {
			t.Errorf("%.40q: %v, %v", c.source, rejection, err)
		}
	}
	if n := abandoned.Load(); n != 0 {
		t.Errorf("%d parses go on in this process", n)
	}
}

func TestTheChildAnswersAsThisProcessWould(t *testing.T) {
	t.Parallel()
	const lines = MaxOperators / 6
	large := strings.Repeat("f(a ? (b as T) : 'é')\n", lines)
	file, rejection, err := Parse(t.Context(), "", []byte(large+"  last()"), true)
	if err != nil || rejection != nil {
		t.Fatal(rejection, err)
	}
	if line, column := file.Locate(file.Drops[len(file.Drops)-1].Pos); line != lines+1 || column != 3 {
		t.Errorf("the last call is at %d:%d", line, column)
	}
	_, rejection, err = Parse(t.Context(), "", []byte(large+"let é = ;"), true)
	if err != nil || rejection == nil || rejection.Limit || rejection.Line != lines+1 || rejection.Column != 9 {
		t.Errorf("a syntax error: %v, %v", rejection, err)
	}
}
