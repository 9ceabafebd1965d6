package score

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
)

// ReadRubric reads the user's own rubric, in TOML, JSON or CSV.
func ReadRubric(path string) (*Rubric, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return f.rubric()
}

func (f *file) rubric() (*Rubric, error) {
	r := &Rubric{Name: f.stem(), MaxLevel: InPlace}
	read := r.readTree
	if f.format == "csv" {
		read = r.readSheet
	}
	if err := read(f); err != nil {
		return nil, err
	}
	if len(r.Controls) == 0 {
		return nil, advice.Input(fmt.Errorf("%s lists no controls", escape.Name(f.name)), "`cordon score --show-rubric` prints a rubric to start from")
	}
	return r, nil
}

func (r *Rubric) readSheet(f *file) error {
	s, err := f.sheet(func(header row) bool { return header.column(controlNames()...) >= 0 && header.column("weight") >= 0 }, "weight", "id,weight,description")
	if err != nil {
		return err
	}
	id, weight, description := s.header.column(controlNames()...), s.header.column("weight"), s.header.column("description")
	for row, err := range s.rows() {
		if err == nil && !isTotal(row.cell(id)) {
			err = f.at(row.number, r.add(row.cell(id), row.cell(weight), row.cell(description)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Rubric) readTree(f *file) error {
	root, err := f.tree()
	if err != nil {
		return err
	}
	controls := root
	if root.shape == table {
		if err := cmp.Or(f.checkVersion(root), f.checkKeys(root, "version", "name", "max-level", "controls", "control", "description")); err != nil {
			return err
		}
		r.Name, controls = cmp.Or(root.member("name").String(), r.Name), cmp.Or(root.member("controls", "control"), &node{})
	}
	if given := root.member("max-level"); given != nil {
		n, ok := parseNumber(given.String())
		if !ok || n != math.Trunc(n) || n < 1 || n > maxMaxLevel {
			return f.at(given.line, advice.Input(fmt.Errorf("max-level %s is out of range", quoted(given.String())), "write a whole number from 1 to %d", maxMaxLevel))
		}
		r.MaxLevel = int(n)
	}
	for _, c := range controls.items {
		if err := f.checkKeys(c, append(controlNames(), "weight", "description", "name", "title", "notes")...); err != nil {
			return err
		}
		id, weight := cmp.Or(c.name, c.member(controlNames()...).String()), cmp.Or(c.text, c.member("weight").String())
		if err := r.add(id, weight, c.member("description").String()); err != nil {
			return f.at(c.line, err)
		}
	}
	return nil
}

func (f *file) checkKeys(n *node, known ...string) error {
	for _, m := range n.items {
		if !slices.Contains(known, folded(m.name)) {
			return f.at(m.line, advice.Input(fmt.Errorf("unknown key %s", quoted(m.name)), "%s", policy.Choose(folded(m.name), known)))
		}
	}
	return nil
}

func (r *Rubric) add(id, weight, description string) error {
	n, isNumber := parseNumber(weight)
	switch {
	case folded(id) == "" || len(id) > 200:
		return advice.Input(errors.New("a control has no id"), "give it one of up to 200 bytes, such as backups-tested")
	case r.index(id) >= 0:
		return advice.Input(fmt.Errorf("the control %s is listed twice", quoted(id)), "keep one")
	case !isNumber || n < 1/maxWeight || n > maxWeight:
		return advice.Input(fmt.Errorf("%s is no weight for %s", quoted(weight), quoted(id)), "write a number above 0 and up to a million, such as 1.5 or 1000")
	case len(r.Controls) >= maxControls:
		return advice.Input(fmt.Errorf("more than %d controls", maxControls), "split the rubric")
	}
	r.Controls = append(r.Controls, Control{id, n, description})
	return nil
}
