package score

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/policy"
)

// A treeReader finds the assessments in JSON or TOML.
type treeReader struct {
	*file
	rubric *Rubric
	add    func(entry) error
}

func (r *Reading) readTree(f *file, add func(entry) error) error {
	root, err := f.tree()
	if err != nil {
		return err
	}
	return treeReader{f, r.rubric, add}.assessments(root)
}

func (f *file) checkVersion(n *node) error {
	if version := n.member("version"); version != nil {
		if number, ok := parseNumber(version.String()); !ok || number != Version {
			return f.at(version.line, advice.Input(fmt.Errorf("version %s is not a format that this Cordon knows", quoted(version.String())), "write %d, or upgrade", Version))
		}
	}
	return nil
}

// assessments reads one, or a list of them, which may stand under a key.
func (t treeReader) assessments(n *node) error {
	if err := t.checkVersion(n); err != nil {
		return err
	}
	if several := n.member("subjects", "assessments", "assessment"); several != nil && n.member(subjectNames()...) == nil {
		return t.assessments(several)
	}
	switch n.shape {
	case table:
		return t.assessment(n)
	case scalar:
		return t.at(n.line, advice.Input(errors.New("this is not an assessment"), "give a subject, and for each control a level with its evidence"))
	}
	for _, item := range n.items {
		if err := t.assessments(item); err != nil {
			return err
		}
	}
	return nil
}

func (t treeReader) assessment(n *node) error {
	subject := n.member(subjectNames()...).String()
	if n.member("level") != nil { // a row, as a sheet has them
		return t.finding(subject, "", n)
	}
	if err := t.add(entry{line: n.line, subject: subject}); err != nil {
		return err
	}
	for _, m := range n.items {
		var err error
		switch name := folded(m.name); {
		case t.rubric.index(name) < 0 && (name == "controls" || name == "control"):
			for _, item := range m.items {
				if err = t.finding(subject, item.name, item); err != nil {
					break
				}
			}
		case t.rubric.index(name) >= 0 || !isRemark(name):
			err = t.finding(subject, m.name, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t treeReader) finding(subject, control string, n *node) error {
	e := entry{line: n.line, subject: subject, control: control}
	if control == "" {
		if e.control = n.member(append(controlNames(), "name")...).String(); e.control == "" {
			return t.at(n.line, advice.Input(errors.New("this names no control"), `add one, such as id = "%s"`, t.rubric.Controls[0].ID))
		}
	}
	if n.shape != table || t.rubric.index(e.control) < 0 {
		e.level = n.String()
		return t.add(e)
	}
	known, seen := slices.Concat([]string{"level", "evidence"}, controlNames(), nextNames()), map[string]bool{}
	for _, m := range n.items {
		name := folded(m.name)
		if seen[name] {
			return t.at(m.line, advice.Input(fmt.Errorf("%s is set twice", quoted(m.name)), "keep one"))
		} else if seen[name] = true; !slices.Contains(known, name) && !isRemark(name) {
			return t.at(m.line, advice.Input(fmt.Errorf("unknown key %s", quoted(m.name)), "%s", policy.Choose(name, known[:2])))
		}
	}
	level := n.member("level")
	if level != nil {
		e.line = level.line
	}
	e.level, e.evidence, e.next = level.String(), n.member("evidence").String(), n.member(nextNames()...).String()
	return t.add(e)
}
