package score

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/advice"
)

// Version is the format version of a Card in JSON, and of assessments and rubrics.
const Version = 1

// Finding is what is known of one control.
type Finding struct {
	// Level is nil if the control is unverified.
	Level    *int   `json:"level"`
	Evidence string `json:"evidence"`
	// Next is the step that would raise the level.
	Next string `json:"next,omitempty"`
}

// Verified reports whether the finding counts.
func (f Finding) Verified() bool { return f.Level != nil && f.Evidence != "" }

// Assessment holds a subject's findings, by the id of the control.
type Assessment struct {
	Subject  string
	Findings map[string]Finding
}

// Card is a set of scored assessments.
type Card struct {
	Version  int      `json:"version"`
	Rubric   *Rubric  `json:"rubric"`
	Subjects []Scored `json:"subjects"`
	// Median is over the subjects that have a verified control, if there are any.
	Median *Totals `json:"median"`
}

// Totals are sums over verified controls.
type Totals struct {
	Score    float64 `json:"score"`
	Max      float64 `json:"max"`
	Coverage float64 `json:"coverage"`
}

// Scored is one subject, with a Row for each control of the rubric.
type Scored struct {
	Subject string `json:"subject"`
	Totals
	// Percent is nil if no control is verified.
	Percent  *float64 `json:"percent"`
	Controls []Row    `json:"controls"`
}

// Row is a finding with its worth.
type Row struct {
	ID     string  `json:"id"`
	Weight float64 `json:"weight"`
	Finding
	// Points is nil if the control is unverified.
	Points *float64 `json:"points"`
}

// Score weighs the assessments, and keeps their order.
func (r *Rubric) Score(assessments ...Assessment) *Card {
	card := &Card{Version: Version, Rubric: r, Subjects: []Scored{}}
	var scores, maxima, coverages []float64
	for _, assessment := range assessments {
		s := r.scoreOne(assessment)
		if card.Subjects = append(card.Subjects, s); s.Coverage > 0 {
			scores, maxima, coverages = append(scores, s.Score), append(maxima, s.Max), append(coverages, s.Coverage)
		}
	}
	if len(scores) > 0 {
		card.Median = &Totals{median(scores), median(maxima), median(coverages)}
	}
	return card
}

func (r *Rubric) scoreOne(assessment Assessment) Scored {
	s := Scored{Subject: assessment.Subject}
	for _, c := range r.Controls {
		row := Row{ID: c.ID, Weight: c.Weight, Finding: assessment.Findings[c.ID]}
		if row.Verified() {
			row.Points = new(tidy(c.Weight * float64(*row.Level)))
			s.Totals = Totals{tidy(s.Score + *row.Points), tidy(s.Max + c.Weight*float64(r.MaxLevel)), s.Coverage + 1}
		} else {
			row.Level = nil
		}
		s.Controls = append(s.Controls, row)
	}
	if s.Max > 0 {
		s.Percent = new(math.Round(1000*s.Score/s.Max) / 10)
	}
	return s
}

func median(values []float64) float64 {
	slices.Sort(values)
	return tidy((values[(len(values)-1)/2] + values[len(values)/2]) / 2)
}

// tidy drops the error that sums of weights such as 0.1 gather.
func tidy(n float64) float64 { return math.Round(n*1e9) / 1e9 }

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Gate is the least that each subject must have.
type Gate struct {
	// Least is in points or, with Percent, in hundredths of the subject's own maximum.
	Least    float64
	Percent  bool
	Coverage int
}

// ParseGate reads a number of points, such as 48, or a share, such as 80%. Empty asks for nothing.
func (r *Rubric) ParseGate(least string, coverage int) (Gate, error) {
	gate, most := Gate{Coverage: coverage}, r.Max()
	if coverage < 0 || coverage > len(r.Controls) {
		return gate, advice.Input(fmt.Errorf("--min-coverage %d cannot be met", coverage), "give a number of controls, up to %d", len(r.Controls))
	}
	if least == "" {
		return gate, nil
	}
	var text string
	if text, gate.Percent = strings.CutSuffix(least, "%"); gate.Percent {
		most = 100
	}
	var err error
	if gate.Least, err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil || !(gate.Least >= 0 && gate.Least <= most) {
		return gate, advice.Input(fmt.Errorf("--min %s is not a score", quoted(least)), "give points up to %s, or a share such as 80%%", number(r.Max()))
	}
	return gate, nil
}

// Missed returns a line for each way in which a subject falls short of the gate.
func (c *Card) Missed(g Gate) (lines []string) {
	for _, s := range c.Subjects {
		least, unit := g.Least, ""
		if g.Percent {
			least, unit = tidy(g.Least*s.Max/100), "%"
		}
		switch {
		case g.Least > 0 && s.Coverage == 0:
			lines = append(lines, fmt.Sprintf("%s has no verified control, so it cannot meet --min", s.Subject))
		case s.Score < least:
			lines = append(lines, fmt.Sprintf("%s scores %s, below --min %s%s", s.Subject, s.fraction(), number(g.Least), unit))
		}
		if s.Coverage < float64(g.Coverage) {
			lines = append(lines, fmt.Sprintf("%s has %s verified, below --min-coverage %d", s.Subject, c.coverage(s.Totals), g.Coverage))
		}
	}
	return lines
}

const unverified = "unverified"

func (t Totals) fraction() string {
	if t.Coverage == 0 {
		return unverified
	}
	return number(t.Score) + "/" + number(t.Max)
}

func (c *Card) coverage(t Totals) string {
	return fmt.Sprintf("%s of %d", number(t.Coverage), len(c.Rubric.Controls))
}

func (s Scored) share() string {
	if s.Percent == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", *s.Percent)
}

func (r Row) level() string {
	if r.Level == nil {
		return unverified
	}
	return strconv.Itoa(*r.Level)
}
