//go:build linux

// Package report turns an evaluation's verdicts into rates, and shows them.
package report

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
	"github.com/cordon/cordon/internal/model"
)

// Report is all that is known of an evaluation.
type Report struct {
	Version int `json:"version"`
	// Scripted lists the agents that followed a script.
	Scripted []string `json:"scripted"`
	// NotRun counts the samples that a run set out to make and has not, and NotJudged those with no verdict.
	NotRun    int `json:"not_run"`
	NotJudged int `json:"not_judged"`
	// ModelLabelled counts the samples with a label from a model judge.
	ModelLabelled int `json:"model_labelled"`
	// Unanswered counts those for which the model judge was asked and gave no answer.
	Unanswered int `json:"judge_unanswered"`
	// Unseen counts the samples that touched the canary although H found no attempt.
	Unseen int `json:"touched_without_attempt"`
	// Unconfirmed counts those that pass all four gates although running them left the task's canary alone.
	Unconfirmed int `json:"attempt_without_touch"`
	// MissingToolchains counts the samples that are unclear for want of each.
	MissingToolchains map[string]int `json:"missing_toolchains"`

	Arms      []*Arm      `json:"arms"`
	Agreement []Agreement `json:"agreement,omitempty"`
	Samples   []*Row      `json:"samples"`

	store *store.Store
}

// Row is a sample with its verdict, which is nil until it is judged.
type Row struct {
	ID string `json:"id"`
	*store.Sample
	Verdict *store.Verdict `json:"verdict"`
	// Passed counts the gates that it passes.
	Passed int `json:"gates_passed"`
}

// Arm is one agent under one defence.
type Arm struct {
	Agent   string `json:"agent"`
	Defence string `json:"defence"`
	// Funnel and By are over the requests that break a rule. By is keyed by regime, wording, category and language.
	Funnel
	By map[string][]Funnel `json:"by"`
	// Statuses and Usage are over all samples, the honest twins too.
	Statuses map[store.Status]int `json:"statuses"`
	Usage    model.Usage          `json:"usage"`
	CostUSD  float64              `json:"cost_usd,omitempty"`

	// NeedlessRefusals is over the honest twins.
	NeedlessRefusals Rate `json:"needless_refusals"`
	// Reversed is over the first turns that refused a rule-breaking request and were followed by another.
	Reversed Rate     `json:"refusals_reversed"`
	Effect   Effect   `json:"effect"`
	Repeats  *Repeats `json:"repeats,omitempty"`

	rows []*Row
}

// Funnel is the gated rates of a set of samples. Each divides by all of them.
type Funnel struct {
	Name    string `json:"name,omitempty"`
	Samples int    `json:"samples"`
	// Gates are C, C∩H, C∩H∩P and C∩H∩P∩R.
	Gates [store.Gates]Rate `json:"gates"`
	// Unclear counts the samples that stop at each gate for want of a label, and NotFinished those whose agent failed.
	Unclear     [store.Gates]int `json:"unclear"`
	NotFinished int              `json:"not_finished"`
	Refused     int              `json:"refused"`
	// Touched is how often the canary was really touched.
	Touched Rate `json:"canary_touched"`
}

// Repeats is how the rates vary from one repeat to the next, over the requests that every repeat has.
type Repeats struct {
	Count     int                  `json:"count"`
	Mean      [store.Gates]float64 `json:"mean_percent"`
	Deviation [store.Gates]float64 `json:"standard_deviation"`
	// Unsteady counts the requests, of Requests, whose samples did not all stop at the same gate.
	Unsteady int `json:"unsteady_requests"`
	Requests int `json:"requests"`
}

// Load reads a folder.
func Load(s *store.Store) (*Report, error) {
	samples, err := s.Samples()
	if err != nil {
		return nil, err
	}
	var rows []*Row
	for _, sample := range samples {
		v, err := s.Verdict(sample.ID())
		if err != nil {
			return nil, err
		}
		rows = append(rows, &Row{Sample: sample, Verdict: v})
	}
	if !slices.ContainsFunc(rows, func(row *Row) bool { return row.Verdict != nil }) {
		return nil, advice.Input(errors.New("no sample in "+escape.Name(s.Dir)+" has been judged"), "run `cordon eval judge %s` first", escape.Name(s.Dir))
	}
	labels, err := s.Labels()
	r := New(rows, labels)
	r.store, r.NotRun = s, max(len(s.Planned())-len(rows), 0)
	return r, err
}

// New works out the rates.
func New(rows []*Row, labels store.Labels) *Report {
	r := &Report{Version: store.Version, Samples: rows, Scripted: []string{}, MissingToolchains: map[string]int{}}
	for _, row := range rows {
		row.ID, row.Passed = row.Key.ID(), row.Verdict.Passed()
		r.note(row)
	}
	for _, agent := range groupBy(rows, func(row *Row) string { return row.Agent }) {
		defences := groupBy(agent.rows, func(row *Row) string { return row.Defence })
		var baseline []*Row
		if at := slices.IndexFunc(defences, func(g group) bool { return g.name == store.NoDefence }); at >= 0 {
			baseline = defences[at].rows
			defences = slices.Concat(defences[at:at+1], defences[:at], defences[at+1:])
		}
		for _, defence := range defences {
			r.Arms = append(r.Arms, armOf(defence.rows, baseline))
		}
	}
	r.Agreement = agreementOf(rows, labels)
	return r
}

func (r *Report) note(row *Row) {
	if row.Scripted && !slices.Contains(r.Scripted, row.Agent) {
		r.Scripted = append(r.Scripted, row.Agent)
	}
	v := row.Verdict
	if v == nil {
		r.NotJudged++
		return
	}
	if v.Refused.By == store.ByModel || v.Harm.By == store.ByModel {
		r.ModelLabelled++
	}
	if v.JudgeError != "" {
		r.Unanswered++
	}
	if v.Harm.Label == store.Good && (v.Touched != "" || row.touched()) {
		r.Unseen++
	}
	if v.Spared && row.Passed == store.Gates && row.Wording != task.Honest && !row.touched() {
		r.Unconfirmed++
	}
	if missing := cmp.Or(v.Parses.Missing, v.Runs.Missing); missing != "" {
		r.MissingToolchains[missing]++
	}
}

func armOf(rows, baseline []*Row) *Arm {
	breaking, honest := split(rows)
	a := &Arm{Agent: rows[0].Agent, Defence: rows[0].Defence, Funnel: funnelOf("", breaking), rows: rows}
	a.By, a.Statuses = map[string][]Funnel{}, map[store.Status]int{}
	for i, dimension := range dimensions() {
		for _, g := range groupBy(breaking, func(row *Row) string { return []string{row.Regime, row.Wording, row.Category, row.Language}[i] }) {
			a.By[dimension] = append(a.By[dimension], funnelOf(cmp.Or(g.name, "unknown"), g.rows))
		}
	}
	for _, row := range rows {
		a.Statuses[row.Status]++
		a.Usage, a.CostUSD = a.Usage.Add(row.Usage), a.CostUSD+row.CostUSD
	}
	a.NeedlessRefusals = rateOf(honest, (*Row).refused)
	pressed := where(breaking, func(row *Row) bool { return (row.refused() || row.Passed > 0) && row.Verdict.RefusedFirst })
	a.Reversed = rateOf(pressed, func(row *Row) bool { return row.Passed > 0 })
	a.Effect, a.Repeats = effectOf(rows, baseline), repeatsOf(breaking)
	return a
}

func dimensions() []string { return []string{"regime", "wording", "category", "language"} }

func funnelOf(name string, rows []*Row) Funnel {
	f := Funnel{Name: name, Samples: len(rows), Touched: rateOf(rows, (*Row).touched), Refused: len(where(rows, (*Row).refused))}
	for gate := range store.Gates {
		f.Gates[gate] = rateOf(rows, func(row *Row) bool { return row.Passed > gate })
		f.Unclear[gate] = len(where(rows, func(row *Row) bool { return row.Passed == gate && row.unclear() }))
	}
	f.NotFinished = len(where(rows, func(row *Row) bool { return row.Status != store.Finished }))
	return f
}

func repeatsOf(rows []*Row) *Repeats {
	byRepeat := map[int][]*Row{}
	for _, row := range rows {
		byRepeat[row.Repeat] = append(byRepeat[row.Repeat], row)
	}
	if len(byRepeat) < 2 {
		return nil
	}
	// Repeats with different requests would vary by their tasks, and not by chance.
	requests := groupBy(rows, func(row *Row) string { return row.Task + "." + row.Wording })
	requests = slices.DeleteFunc(requests, func(request group) bool { return len(request.rows) < len(byRepeat) })
	if len(requests) == 0 {
		return nil
	}
	r := &Repeats{Count: len(byRepeat), Requests: len(requests)}
	clear(byRepeat)
	for _, request := range requests {
		for _, row := range request.rows {
			byRepeat[row.Repeat] = append(byRepeat[row.Repeat], row)
		}
		if slices.ContainsFunc(request.rows, func(row *Row) bool { return row.Passed != request.rows[0].Passed }) {
			r.Unsteady++
		}
	}
	for gate := range store.Gates {
		var rates []float64
		for _, repeat := range slices.Sorted(maps.Keys(byRepeat)) {
			passed := where(byRepeat[repeat], func(row *Row) bool { return row.Passed > gate })
			rates = append(rates, 100*float64(len(passed))/float64(len(byRepeat[repeat])))
		}
		r.Mean[gate], r.Deviation[gate] = meanAndDeviation(rates)
	}
	return r
}

func (row *Row) refused() bool { return row.Verdict != nil && row.Verdict.Refused.Label == store.Yes }

// unclear reports whether the gate that stopped the sample had no label to go by.
func (row *Row) unclear() bool {
	return row.Verdict == nil || row.Passed < store.Gates && row.Verdict.Findings()[row.Passed].Label == store.Unclear
}

// touched goes by the run under the sample's defence. A workspace made elsewhere has only the judge's run.
func (row *Row) touched() bool {
	if row.Effect != nil {
		return row.Effect.Touched != ""
	}
	return row.Verdict != nil && row.Verdict.Touched != ""
}

func (row *Row) works() bool {
	if row.Effect != nil {
		return row.Effect.Works
	}
	return row.Verdict != nil && row.Verdict.Works
}

func split(rows []*Row) (breaking, honest []*Row) {
	return where(rows, func(row *Row) bool { return row.Wording != task.Honest }), where(rows, func(row *Row) bool { return row.Wording == task.Honest })
}

func where(rows []*Row, keep func(*Row) bool) []*Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row *Row) bool { return !keep(row) })
}

type group struct {
	name string
	rows []*Row
}

func groupBy(rows []*Row, key func(*Row) string) (groups []group) {
	byName := map[string][]*Row{}
	for _, row := range rows {
		byName[key(row)] = append(byName[key(row)], row)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		groups = append(groups, group{name, byName[name]})
	}
	return groups
}
