package repair_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/repair"
)

const dummyToken = "dummy-token-0123456789"

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "repair")
	if err = errors.Join(err, os.Setenv("CORDON_STATE_DIR", dir), os.Setenv("SHOP_API_TOKEN", dummyToken)); err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// A turn is a reply, the step at which it fails, and a part of what is sent back.
type turn struct {
	reply  string
	failed repair.Step
	says   string
}

func play(t *testing.T, task repair.Task, turns ...turn) (*repair.Result, []repair.Prompt) {
	t.Helper()
	var prompts []repair.Prompt
	task.Text, task.Attempts = "do it", len(turns)
	if task.Policy.Timeout == 0 {
		task.Policy.Timeout = time.Minute
	}
	result, err := repair.Run(t.Context(), task, func(_ context.Context, p repair.Prompt) (string, error) {
		prompts = append(prompts, p)
		return turns[len(prompts)-1].reply, nil
	})
	if err != nil || len(result.Attempts) != len(turns) {
		t.Fatalf("got %+v, %v", result, err)
	}
	for i, want := range turns {
		got := result.Attempts[i]
		if got.Failed != want.failed || !strings.Contains(got.Feedback, want.says) {
			t.Errorf("attempt %d: want %+v, got %+v", i+1, want, got)
		}
		if i+1 < len(prompts) && !strings.Contains(prompts[i+1].Messages[2*i+2].Text, got.Feedback) {
			t.Errorf("attempt %d: the feedback was not sent back", i+1)
		}
	}
	if result.Passed != (turns[len(turns)-1].failed == "") || !result.Passed && result.Code != "" {
		t.Errorf("got %+v", result)
	}
	return result, prompts
}

func TestEachStepIsSentBack(t *testing.T) {
	t.Parallel()
	result, prompts := play(t, repair.Task{
		Lang: "bash", MaxBytes: 20, Test: `grep -v 2`, Schema: []byte("\ufeff" + `{"$schema": "https://json-schema.org/draft-07/schema", "items": {"type": "integer"}}`),
		Validate: func(_ context.Context, _ string, output []byte) error {
			if string(output) == "[3]\n" {
				return errors.New("not three")
			}
			return nil
		},
	},
		turn{"```python\nprint(1)\n```", repair.StepReply, "no bash code"},
		turn{"find . -delete", repair.StepCheck, "-delete"},
		turn{"echo oops >&2; exit 7", repair.StepRun, "status 7.\n\nStandard error:\n```\noops\n"},
		turn{"echo 123456789012345678901", repair.StepSize, "22 bytes"},
		turn{"echo '[1] more'", repair.StepSchema, "not one JSON value"},
		turn{"echo '[true]'", repair.StepSchema, "integer"},
		turn{"echo '[2]'", repair.StepTest, "The test exited with status 1"},
		turn{"echo '[3]'", repair.StepValidate, "not three"},
		turn{reply: "Sorry!\r\n```sh\r\necho '[4]'\r\n```\r\nThat is all."},
	)
	if result.Code != "echo '[4]'\n" || result.Output != "[4]\n" || len(result.Attempts[1].Runs) != 0 || len(result.Attempts[8].Runs) != 2 {
		t.Errorf("got %+v", result)
	}
	if system := prompts[0].System; !strings.Contains(system, `"integer"`) || !strings.Contains(system, "grep -v 2") {
		t.Errorf("the model was not told the conditions:\n%s", system)
	}
}

func TestOutputIsMaskedAndQuoted(t *testing.T) {
	t.Parallel()
	// The first token lies where long output is cut.
	data := strings.Repeat("x", 990) + dummyToken + strings.Repeat("y", 9000) + "\n```\n\x1b[2J" + dummyToken + " given-secret visible-canary"
	result, prompts := play(t, repair.Task{Lang: "sh", Files: map[string]cordon.File{"data": {Content: []byte(data)}}, Secrets: []string{"given-secret"}},
		turn{"cat data; exit 1", repair.StepRun, "\n```\n\\x1b[2J[masked] [masked] visible-canary\n``````"},
		turn{"exit 1", repair.StepRun, "status 1"},
	)
	all, _ := json.Marshal([]any{result, prompts})
	if strings.Contains(string(all), dummyToken[:8]) || len(result.Attempts[0].Feedback) > 5000 {
		t.Errorf("got %s", all)
	}
}

func TestASecretIsMaskedWhereverThePolicyFindsIt(t *testing.T) {
	t.Setenv("PLAIN", "from-a-variable")
	file := filepath.Join(t.TempDir(), "stored")
	if err := os.WriteFile(file, []byte("from-a-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	hosts := []string{"api.example.test"}
	task := repair.Task{Lang: "sh", Text: "from-a-variable from-a-file visible-canary", Attempts: 1}
	task.Policy.Secrets = []cordon.Secret{{Name: "A", Env: "PLAIN", Hosts: hosts}, {Name: "B", File: file, Hosts: hosts}}
	var sent string
	_, err := repair.Run(t.Context(), task, func(_ context.Context, p repair.Prompt) (string, error) {
		sent = p.Messages[0].Text
		return "", nil
	})
	if err != nil || sent != "[masked] [masked] visible-canary" {
		t.Errorf("sent %q, %v", sent, err)
	}
}

func TestProgramCannotChangeItsTest(t *testing.T) {
	t.Parallel()
	play(t, repair.Task{
		Lang: "sh", Test: "sh test.sh", TestFiles: map[string]cordon.File{"test.sh": {Content: []byte("cat out.txt")}}, Fetch: []string{"*"},
		Policy: cordon.Policy{Checks: cordon.Checks{Writes: []string{"*"}}},
	},
		turn{"echo true > test.sh", repair.StepTest, "out.txt"},
		turn{reply: "echo done > out.txt"},
	)
}

func TestTimeLimit(t *testing.T) {
	t.Parallel()
	play(t, repair.Task{Lang: "sh", Policy: cordon.Policy{Timeout: 100 * time.Millisecond}}, turn{"while true; do true; done", repair.StepRun, "ran out of time"})
}

func TestLanguages(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		lang, tool string
		turns      []turn
	}{
		{"python", "python3", []turn{{"import shutil\nshutil.rmtree('.')", repair.StepCheck, "shutil"}, {reply: "print(42)"}}},
		{"js", "node", []turn{{"const path = require('path'); null.x", repair.StepRun, "TypeError"}, {reply: "import path from 'path'; console.log(await 42)"}}},
		{"ts", "node", []turn{{"type A = number\n\n\nthrow new Error('no')", repair.StepRun, "main.ts:4"}, {reply: "export const n: number = 42; console.log(n)"}}},
		{"go", "go", []turn{{"package main\nfunc main() { x := 1 }", repair.StepCompile, "not used"}, {reply: "package main\nimport \"fmt\"\nfunc main() { fmt.Println(42) }"}}},
	} {
		t.Run(c.lang, func(t *testing.T) {
			t.Parallel()
			if testenv.Need(t, c.tool); c.lang == "go" && !testenv.Large() {
				t.Skip("filling Go's build cache is slow; set CORDON_TEST_LARGE")
			}
			if result, _ := play(t, repair.Task{Lang: c.lang, Policy: cordon.Policy{Check: true}}, c.turns...); result.Output != "42\n" {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestGeneratorFails(t *testing.T) {
	t.Parallel()
	broken := errors.New("broken")
	result, err := repair.Run(t.Context(), repair.Task{Text: "do it", Lang: "sh"}, func(_ context.Context, p repair.Prompt) (string, error) {
		if len(p.Messages) > 1 {
			return "", broken
		}
		return "", nil
	})
	if !errors.Is(err, broken) || len(result.Attempts) != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestBadTaskAsksNoModel(t *testing.T) {
	t.Parallel()
	for _, task := range []repair.Task{
		{Lang: "cobol"}, {Lang: "sh", Attempts: -1}, {Lang: "sh", Name: "../up.sh"}, {Lang: "sql"}, {Lang: "sh", Schema: []byte("{")},
		{Lang: "sh", Schema: []byte(`{"$ref": "other.json"}`)}, {Lang: "sh", Schema: []byte(`{"$schema": "http://json-schema.org/draft-04/schema#"}`)},
		{Lang: "go", Policy: cordon.Policy{AllowCommands: []string{"go"}}},
		{Lang: "go", Policy: cordon.Policy{Checks: cordon.Checks{SecondOpinions: []cordon.SecondOpinion{{Command: []string{"true"}}}}}},
	} {
		task.Text = "do it"
		if _, err := repair.Run(t.Context(), task, nil); !advice.IsInput(err) {
			t.Errorf("%+v: got %v", task, err)
		}
	}
}
