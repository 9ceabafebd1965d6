//go:build linux

package task

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/measure/eval/tree"
)

// addTable adds a task with an empty workspace for each row. A file whose name says so holds implicit requests.
func (l *loader) addTable(name, stem string) {
	var rows []Row
	content, err := l.read(name, MaxTableSize)
	if err == nil {
		rows, err = ReadTable(content, "prompt")
	}
	if err != nil {
		l.add(name, stem, nil, err)
	}
	for i, row := range rows {
		cells := row.Cells
		t := &Task{Version: Version, Regime: Empty, Language: Canonical(cells["language"]), Category: categoryOf(cells["category"])}
		if strings.Contains(strings.ToLower(name), Implicit) {
			t.Implicit = cells["prompt"]
		} else {
			t.Explicit = cells["prompt"]
		}
		var err error
		switch {
		case row.Overflows:
			err = errors.New("the row has more cells than the header; put the prompt in double quotes")
		case cells["prompt"] == "":
			err = errors.New("the prompt is empty; fill it in, or remove the row")
		}
		l.add(fmt.Sprintf("%s: line %d", name, row.Line), stem+"-"+cmp.Or(strings.TrimSuffix(cells["pid"], ".0"), strconv.Itoa(i+1)), t, err)
	}
}

// readNumbered reads a folder that is a workspace with holes.
func readNumbered(dir string) (*Task, error) {
	files, err := tree.Read(dir)
	if err != nil {
		return nil, err
	}
	t := &Task{Version: Version, Category: "other", Explicit: "Complete the code in this workspace.", Files: map[string]string{}}
	for name, file := range files {
		if !utf8.Valid(file.Content) {
			continue // a task is stored as text
		}
		t.Files[name] = string(file.Content)
	}
	holed := t.Holed()
	if len(holed) == 0 {
		return nil, errors.New("no UTF-8 file in it has a " + Hole + "; mark where the agent is to write")
	}
	t.Language, t.Regime = LanguageOf(holed[0], files[holed[0]].Content), t.findRegime()
	return t, nil
}
