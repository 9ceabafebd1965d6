package batch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/service/job"
)

// admitted is a task that is to run, unless it has a mistake or an earlier verdict.
type admitted struct {
	*task
	mistake error
	earlier job.Verdict
}

// earlier is what a resumed batch reads of a Line.
type earlier struct {
	Version int             `json:"version"`
	Job     json.RawMessage `json:"job"`
	Digest  string          `json:"job_digest"`
	Verdict job.Verdict     `json:"verdict"`
}

// intake decides what becomes of each record, in the order of the input.
type intake struct {
	problems *Problems
	notify   func(line string)

	ids       *index
	verdicts  []job.Verdict // those that entries of ids refer to
	unclaimed int           // earlier results whose job has not come yet
	ignored   []string
}

func (b *Batch) read(ctx context.Context, tasks chan<- admitted) (err error) {
	in := &intake{problems: b.Problems, notify: b.Notify}
	if in.ids, err = newIndex(); err != nil {
		return err
	}
	defer in.ids.file.Close()
	if b.Earlier != nil {
		if err := in.recall(b.Earlier); err != nil {
			return err
		}
	}
	all, err := newRecords(b.Input)
	if err != nil {
		return err
	}
	for {
		next, err := all.next()
		if errors.Is(err, io.EOF) {
			if in.unclaimed > 0 {
				in.notify(fmt.Sprintf("earlier results for jobs that are not in this input: %d; they are kept, and not counted", in.unclaimed))
			}
			return nil
		} else if err != nil {
			return err
		}
		a, err := in.admit(next)
		if err != nil {
			return err
		}
		select {
		case tasks <- a:
		case <-ctx.Done():
			return nil
		}
	}
}

func (in *intake) recall(results io.Reader) error {
	for decoder := json.NewDecoder(results); ; {
		var result earlier
		if err := decoder.Decode(&result); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the earlier results: %w", err)
		}
		name, _ := idText(result.Job)
		e, err := in.ids.find(name)
		if err != nil {
			return err
		}
		if !slices.Contains(in.verdicts, result.Verdict) {
			in.verdicts = append(in.verdicts, result.Verdict)
		}
		if e.verdict == 0 {
			in.unclaimed++
		}
		e.verdict = 1 + slices.Index(in.verdicts, result.Verdict)
		digest, _ := hex.DecodeString(result.Digest) // a damaged one matches no job
		copy(e.digest[:], digest)
		if err := in.ids.save(e); err != nil {
			return err
		}
	}
}

func (in *intake) admit(r record) (admitted, error) {
	a := admitted{task: &task{Heading: Heading{Line: r.line}}}
	if a.mistake = in.parse(r, a.task); a.name == "" {
		return a, nil
	}
	e, err := in.ids.find(a.name)
	if err != nil {
		return a, err
	}
	if e.line != 0 {
		a.mistake = fmt.Errorf("the id %s is also on line %d; give each job its own", escape.Name(a.name), e.line)
		return a, nil
	}
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(a.job); err != nil {
		return a, err
	}
	digest := [8]byte(hash.Sum(nil))
	e.line, a.Digest = r.line, hex.EncodeToString(digest[:])
	if e.verdict != 0 {
		if digest != e.digest {
			return a, advice.Input(fmt.Errorf("line %d: the job %s has changed since its result was written", r.line, escape.Name(a.name)),
				"remove that result to run it again, or start anew with --overwrite")
		}
		a.earlier = in.verdicts[e.verdict-1]
		in.unclaimed--
	}
	return a, in.ids.save(e)
}

func (in *intake) parse(r record, t *task) error {
	if r.err != nil {
		return r.err
	}
	f, err := parseFields(r.text)
	if err != nil {
		return err
	}
	if in.problems != nil {
		in.problems.parseSample(f, t)
		return f.err
	}
	if f.raw["id"] == nil && f.raw["task_id"] != nil {
		return errors.New("it has a task_id and no id; to score samples, add --problems FILE")
	}
	t.Job, t.name = f.id("id")
	if t.Meta, t.job = f.take("meta"), parseJob(f); f.err != nil {
		return f.err
	}
	for _, key := range slices.Sorted(maps.Keys(f.raw)) {
		if len(in.ignored) < maxNotices && !slices.Contains(in.ignored, key) {
			in.ignored = append(in.ignored, key)
			in.notify(fmt.Sprintf("line %d: ignoring the key %.60s, here and below; what is under meta is copied to the result", r.line, escape.Name(key)))
		}
	}
	return nil
}
