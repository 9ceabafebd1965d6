package score

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
)

// The names that a column or a key may have.
func subjectNames() []string {
	return []string{"subject", "organisation", "organization", "environment"}
}
func controlNames() []string { return []string{"control", "control-id", "id"} }
func nextNames() []string    { return []string{"next", "next-step"} }

// Reading is what was read from a set of files.
type Reading struct {
	Assessments []Assessment
	// Warnings are lines for a person, about what was read otherwise than its author may have meant.
	Warnings []string

	rubric   *Rubric
	subjects map[string]int       // by name, in lower case
	places   map[[2]string]string // of each finding, by subject and control
}

// An entry is one finding as a file has it.
type entry struct {
	line                                    int
	subject, control, level, evidence, next string
}

// Read reads assessments in TOML, JSON or CSV. Those of one subject are joined, from whichever files.
func (r *Rubric) Read(paths ...string) (*Reading, error) {
	reading := r.newReading()
	for _, path := range paths {
		f, err := openFile(path)
		if err == nil {
			err = reading.read(f)
		}
		if err != nil {
			return nil, err
		}
	}
	return reading, nil
}

func (r *Rubric) newReading() *Reading {
	return &Reading{rubric: r, subjects: map[string]int{}, places: map[[2]string]string{}}
}

func (r *Reading) read(f *file) (err error) {
	if f.guessed {
		r.Warnings = append(r.Warnings, escape.Name(f.name)+" is not UTF-8, and was read as Windows-1252; if names look wrong, save it as CSV UTF-8")
	}
	found := false
	add := func(e entry) error {
		found = true
		return f.at(e.line, r.add(e, f.place(e.line)))
	}
	if f.format == "csv" {
		err = r.readSheet(f, add)
	} else {
		err = r.readTree(f, add)
	}
	if err == nil && !found {
		err = advice.Input(fmt.Errorf("%s holds no assessment", escape.Name(f.name)), "give a subject, and for each control a level with its evidence")
	}
	return err
}

// add takes in a finding or, with no control, just its subject.
func (r *Reading) add(e entry, place string) error {
	name := strings.Join(strings.Fields(e.subject), " ")
	subject := strings.ToLower(name)
	if name == "" {
		return advice.Input(errors.New("there is no subject"), "name what was assessed")
	}
	if _, known := r.subjects[subject]; !known {
		if len(r.subjects) >= maxSubjects {
			return advice.Input(fmt.Errorf("more than %d subjects", maxSubjects), "score them in parts")
		}
		r.subjects[subject] = len(r.Assessments)
		r.Assessments = append(r.Assessments, Assessment{Subject: name, Findings: map[string]Finding{}})
	}
	if e.control == "" && e.level == "" {
		return nil
	}
	i := r.rubric.index(e.control)
	if i < 0 {
		return r.rubric.unknown(e.control)
	}
	id, findings := r.rubric.Controls[i].ID, r.Assessments[r.subjects[subject]].Findings
	level, err := r.rubric.parseLevel(e.level)
	if err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	finding, earlier := Finding{level, e.evidence, e.next}, findings[id]
	if level != nil && isBlank(e.evidence) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: %s has level %d but no evidence, so it is unverified", place, id, *level))
		finding.Level, finding.Evidence = nil, ""
	}
	switch {
	case !earlier.Verified():
		findings[id], r.places[[2]string{subject, id}] = finding, place
	case !finding.Verified():
	case *earlier.Level != *level:
		return advice.Input(fmt.Errorf("%s of %s has level %d here, and %d at %s", id, quoted(name), *level, *earlier.Level, r.places[[2]string{subject, id}]),
			"keep one, or give the two assessments different subjects")
	case len(earlier.Evidence) < maxJoined && !strings.Contains(earlier.Evidence, finding.Evidence):
		earlier.Evidence += "; " + finding.Evidence
		findings[id] = earlier
	}
	return nil
}

// maxJoined bounds the evidence that rows about one control add up to.
const maxJoined = 8 << 10

// isBlank knows the ways in which people leave a cell empty.
func isBlank(cell string) bool {
	switch folded(cell) {
	case "":
		return strings.Trim(cell, "-–—?. ") == ""
	case "n-a", "na", "null", "nan", "none", "unknown", "tbd", unverified, "not-verified":
		return true
	}
	return false
}

func (r *Rubric) parseLevel(text string) (*int, error) {
	word := folded(text)
	if isBlank(text) && word != "none" { // which could mean absent as well
		return nil, nil
	}
	if r.MaxLevel == InPlace {
		switch word {
		case "in-place":
			return new(InPlace), nil
		case "partial", "available", "promised":
			return new(Partial), nil
		case "absent":
			return new(Absent), nil
		}
	}
	if n, ok := parseNumber(text); ok && n == math.Trunc(n) && n <= float64(r.MaxLevel) {
		return new(int(n)), nil
	}
	return nil, advice.Input(fmt.Errorf("unknown level %s", quoted(text)), "write a whole number from 0 to %d, or unverified", r.MaxLevel)
}

// parseNumber takes a number that is not negative, with a decimal point or comma. It refuses 1,000, which could be either.
func parseNumber(text string) (float64, bool) {
	text = strings.TrimPrefix(strings.TrimPrefix(text, "'"), "+")
	n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	whole, fraction, _ := strings.Cut(text, ",")
	grouped := len(fraction) == 3 && strings.Trim(whole, "0") != ""
	return n, err == nil && !grouped && n >= 0 && strings.Trim(text, "0123456789.,eE+-") == ""
}
