package batch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/service/job"
)

// Problems is a set of tasks in HumanEval's format, with the tally of one batch's samples.
type Problems struct {
	byID  map[string]*problem
	order []*problem
}

type problem struct {
	prompt, test, entryPoint string
	numbered                 int // samples that have been given an id
	judged, passed           int
}

// ReadProblems reads them all. Any mistake is an error, since it would skew every score.
func ReadProblems(input io.Reader) (*Problems, error) {
	all, err := newRecords(input)
	problems := &Problems{byID: map[string]*problem{}}
	for err == nil {
		var next record
		if next, err = all.next(); err == nil {
			if mistake := problems.add(next); mistake != nil {
				err = advice.Input(fmt.Errorf("line %d: %w", next.line, mistake), "a problem has task_id, prompt, test and entry_point")
			}
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, err
	case len(problems.order) == 0:
		return nil, advice.Input(errors.New("there are no problems"), "name a file such as HumanEval.jsonl.gz")
	}
	return problems, nil
}

func (p *Problems) add(r record) error {
	if r.err != nil {
		return r.err
	}
	f, err := parseFields(r.text)
	if err != nil {
		return err
	}
	_, id := f.id("task_id")
	added := &problem{prompt: f.need("prompt"), test: f.need("test"), entryPoint: f.need("entry_point")}
	if p.byID[id] != nil {
		f.fail("the task_id %s is there twice", escape.Name(id))
	}
	p.byID[id], p.order = added, append(p.order, added)
	return f.err
}

// parseSample makes the job for a sample. Its id is the task's, then # and its number among that task's samples.
func (p *Problems) parseSample(f *fields, t *task) {
	var id string
	if t.TaskID, id = f.id("task_id"); f.err != nil {
		return
	}
	if t.problem = p.byID[id]; t.problem == nil {
		f.fail("no problem has the task_id %s", escape.Name(id))
		return
	}
	t.name = id + "#" + strconv.Itoa(t.problem.numbered)
	t.Job, _ = json.Marshal(t.name) // a string always encodes
	t.Meta = f.take("meta")
	t.problem.numbered++
	program, whole := f.text("solution")
	if !whole {
		program = t.problem.prompt + f.need("completion")
	}
	t.job = job.Job{Language: "python_test", Code: program + "\n" + t.problem.test + "\ncheck(" + t.problem.entryPoint + ")\n"}
}

// Score is how a batch's samples did.
type Score struct {
	// Problems counts all of them, and Attempted those with a sample that ran. The means are over the latter.
	Problems  int `json:"problems"`
	Attempted int `json:"attempted"`
	// Fewest is the number of samples of the attempted problem that has the fewest. No greater k has an estimate.
	Fewest  int             `json:"fewest_samples"`
	PassAtK map[int]float64 `json:"pass_at_k"`
}

// Score estimates pass@k, once the batch has ended.
func (p *Problems) Score(ks []int) *Score {
	score := &Score{Problems: len(p.order), PassAtK: map[int]float64{}}
	var attempted []*problem
	for _, each := range p.order {
		if each.judged > 0 {
			if attempted = append(attempted, each); len(attempted) == 1 || each.judged < score.Fewest {
				score.Fewest = each.judged
			}
		}
	}
	score.Attempted = len(attempted)
	for _, k := range ks {
		if k <= score.Fewest {
			var sum float64
			for _, each := range attempted {
				sum += passAtK(each.judged, each.passed, k)
			}
			score.PassAtK[k] = sum / float64(len(attempted))
		}
	}
	return score
}

// passAtK is 1 - C(n-c, k) / C(n, k): the chance that k of n samples include one of the c that passed.
func passAtK(n, c, k int) float64 {
	allFail := 1.0
	for drawn := range k {
		allFail *= float64(max(n-c-drawn, 0)) / float64(n-drawn)
	}
	return 1 - allFail
}
