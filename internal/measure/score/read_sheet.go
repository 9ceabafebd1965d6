package score

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
)

// readSheet reads a row for each finding, or a row for each subject with two columns for each control.
func (r *Reading) readSheet(f *file, add func(entry) error) error {
	isLong := func(header row) bool { return header.column(controlNames()...) >= 0 && header.column("level") >= 0 }
	isWide := func(header row) bool {
		return header.column(subjectNames()...) >= 0 && slices.ContainsFunc(header.cells, func(name string) bool { return r.rubric.index(controlIn(name)) >= 0 })
	}
	s, err := f.sheet(func(header row) bool { return isLong(header) || isWide(header) }, "level", "subject,control,level,evidence")
	if err != nil {
		return err
	}
	if err := checkRepeats(s.header); err != nil {
		return f.at(s.header.number, err)
	}
	layout := longLayout
	if !isLong(s.header) {
		layout = r.wideLayout
	}
	entriesIn, err := layout(s.header)
	if err != nil {
		return f.at(s.header.number, err)
	}
	subject, subjects := "", s.header.column(subjectNames()...)
	if subjects < 0 {
		subject = f.stem()
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: no column is called subject, so all rows are about %s", f.place(s.header.number), quoted(subject)))
	}
	for row, err := range s.rows() {
		if err != nil {
			return err
		}
		for _, e := range entriesIn(row) {
			subject = cmp.Or(row.cell(subjects), subject) // of merged cells, only the first is saved
			e.line, e.subject = row.number, subject
			if err := add(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkRepeats(header row) error {
	seen := map[string]bool{}
	for _, name := range header.cells {
		if key := folded(name); key != "" && seen[key] {
			return advice.Input(fmt.Errorf("two columns are called %s", quoted(name)), "rename or remove one")
		}
		seen[folded(name)] = true
	}
	return nil
}

func longLayout(header row) (func(row) []entry, error) {
	control, level, evidence, next := header.column(controlNames()...), header.column("level"), header.column("evidence"), header.column(nextNames()...)
	if evidence < 0 {
		return nil, advice.Input(errors.New("there is no column called evidence"), "add it: a level without evidence counts nowhere")
	}
	return func(r row) []entry {
		e := entry{control: r.cell(control), level: r.cell(level), evidence: r.cell(evidence), next: r.cell(next)}
		if e.control == "" && e.level == "" || e.evidence == "" && slices.ContainsFunc(r.cells, isTotal) {
			return nil // a note or a sum below the table
		}
		return []entry{e}
	}, nil
}

func isTotal(cell string) bool {
	return slices.Contains([]string{"total", "totals", "sum", "grand-total", "median", "average"}, folded(cell))
}

// controlIn returns the control in a column's name, such as "tested-kill-switch evidence".
func controlIn(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(folded(name), "-evidence"), "-level")
}

func (r *Reading) wideLayout(header row) (func(row) []entry, error) {
	for _, name := range header.cells {
		if r.rubric.index(controlIn(name)) < 0 && name != "" && !isRemark(name) {
			return nil, r.rubric.unknown(name)
		}
	}
	columns := map[string][2]int{}
	for _, c := range r.rubric.Controls {
		id := folded(c.ID)
		columns[c.ID] = [2]int{header.exactColumn(id, id+"-level"), header.exactColumn(id+"-evidence", "evidence")}
	}
	subjects := header.column(subjectNames()...)
	return func(line row) (entries []entry) {
		for _, c := range r.rubric.Controls {
			if at := columns[c.ID]; at[0] >= 0 && !isTotal(line.cell(subjects)) {
				entries = append(entries, entry{control: c.ID, level: line.cell(at[0]), evidence: line.cell(at[1])})
			}
		}
		return entries
	}, nil
}

// isRemark knows the keys and columns that may stand beside findings: the subject, notes, and what `score` itself writes.
// Any other is taken for a slip, since a level under a wrong name would be dropped in silence.
func isRemark(name string) bool {
	return slices.Contains(append(subjectNames(),
		"version", "name", "title", "date", "assessor", "author", "note", "notes", "remarks", "comment", "comments", "description", "source", "sources", "url",
		"evidence", "rubric", "median", "score", "max", "coverage", "percent", "total", "weight", "points", "schema",
	), folded(name))
}
