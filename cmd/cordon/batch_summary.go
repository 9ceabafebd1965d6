//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/service/batch"
	"github.com/cordon/cordon/internal/service/job"
)

// batchProgress redraws one line on a terminal, and else prints a new one now and then.
type batchProgress struct {
	began time.Time
	total atomic.Int64 // 0 while unknown

	drawing      sync.Mutex
	drawn, ended bool
}

func newBatchProgress() *batchProgress { return &batchProgress{began: time.Now()} }

func (p *batchProgress) follow(b *batch.Batch, input *os.File) {
	interval, onTerminal := 5*time.Second, isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"
	if onTerminal {
		interval = 250 * time.Millisecond
	}
	go func() {
		time.Sleep(interval / 2) // a short batch is not worth counting
		if info, err := input.Stat(); err == nil && info.Mode().IsRegular() {
			total, _ := batch.Count(io.NewSectionReader(input, 0, info.Size())) // the batch itself reports a bad file
			p.total.Store(int64(total))
		}
	}()
	go func() {
		for range time.Tick(interval) {
			if !p.show(p.describe(b.Summary()), onTerminal) {
				return
			}
		}
	}()
}

func (p *batchProgress) describe(s batch.Summary) string {
	rate, total := float64(s.Jobs-s.Resumed)/time.Since(p.began).Seconds(), int(p.total.Load())
	if total == 0 || rate == 0 {
		return fmt.Sprintf("%d jobs, %d passed, %.1f a second", s.Jobs, s.Verdicts[job.Passed], rate)
	}
	left := time.Duration(float64(max(total-s.Jobs, 0))/rate) * time.Second
	return fmt.Sprintf("%d of %d jobs, %d passed, %.1f a second, %s left", s.Jobs, total, s.Verdicts[job.Passed], rate, left)
}

func (p *batchProgress) show(line string, onTerminal bool) (more bool) {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	switch {
	case p.ended:
	case onTerminal:
		p.drawn = true
		fmt.Fprint(os.Stderr, "\r\x1b[Kcordon: "+line)
	default:
		say("%s", line)
	}
	return !p.ended
}

func (p *batchProgress) erase() {
	if p.drawn {
		p.drawn = false
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func (p *batchProgress) say(line string) {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	p.erase()
	say("%s", line)
}

func (p *batchProgress) end() {
	p.drawing.Lock()
	defer p.drawing.Unlock()
	p.erase()
	p.ended = true
}

func (o *batchOptions) summarize(b *batch.Batch, began time.Time) error {
	summary, took := b.Summary(), time.Since(began)
	var score *batch.Score
	if b.Problems != nil {
		score = b.Problems.Score(o.ks)
	}
	if o.json {
		to := os.Stdout
		if o.output == "-" {
			to = os.Stderr
		}
		return printJSON(to, struct {
			batch.Summary
			DurationMS int64 `json:"duration_ms"`
			*batch.Score
		}{summary, took.Milliseconds(), score})
	}
	if !o.quiet {
		say("%s", describeBatch(summary, took))
	}
	if score != nil {
		sayScore(score, summary)
	}
	return nil
}

func describeBatch(s batch.Summary, took time.Duration) string {
	if s.Jobs == 0 {
		return "the input has no jobs"
	}
	var counts []string
	for _, verdict := range slices.SortedFunc(maps.Keys(s.Verdicts), func(a, b job.Verdict) int {
		return cmp.Or(s.Verdicts[b]-s.Verdicts[a], cmp.Compare(a, b))
	}) {
		counts = append(counts, fmt.Sprintf("%d %s", s.Verdicts[verdict], verdict))
	}
	jobs := fmt.Sprintf("%d jobs", s.Jobs)
	if s.Jobs == 1 {
		jobs = "1 job"
	}
	if s.Resumed > 0 {
		jobs += fmt.Sprintf(" (%d from before)", s.Resumed)
	}
	return fmt.Sprintf("%s in %s: %s", jobs, took.Round(10*time.Millisecond), strings.Join(counts, ", "))
}

func sayScore(score *batch.Score, s batch.Summary) {
	for _, k := range slices.Sorted(maps.Keys(score.PassAtK)) {
		say("pass@%d = %.4f", k, score.PassAtK[k])
	}
	if len(score.PassAtK) == 0 {
		say("there is no pass@k: each problem needs at least k samples, and one has %d", score.Fewest)
	}
	if score.Attempted < score.Problems {
		say("the score covers only the %d of %d problems that have a sample", score.Attempted, score.Problems)
	}
	if left := s.Verdicts[batch.Invalid] + s.Verdicts[batch.Errored]; left > 0 {
		say("samples that did not run, and that the score leaves out: %d", left)
	}
	if killed := s.Verdicts[job.Verdict(cordon.Killed)]; killed > 0 {
		say("samples that were killed, and that count as not passed: %d; to run them again, remove their results and --resume", killed)
	}
}
