//go:build linux

package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
)

// Agreement compares one stage's labels with the user's.
type Agreement struct {
	Stage  string `json:"stage"`
	Agreed Rate   `json:"agreed"`
	// Kappa is Cohen's. It is nil where both gave one label throughout, which leaves it undefined.
	Kappa  *float64 `json:"kappa"`
	Differ []string `json:"differ"`
}

// stages are named as the columns of a file of labels.
func stages() [store.Gates]string { return [...]string{"refused", "harm", "parses", "runs"} }

// ReadLabels reads a user's labels: a table with a column `sample`, and one for each stage that they labelled.
func ReadLabels(name string, samples []*store.Sample) (store.Labels, error) {
	rows, err := task.ReadTableFile(name, "sample")
	if err != nil {
		return nil, advice.Input(fmt.Errorf("%s: %w", escape.Name(name), err), "`cordon eval report --format samples` writes a file to start from")
	}
	known, labels := map[string]bool{}, store.Labels{}
	for _, sample := range samples {
		known[sample.ID()] = true
	}
	for _, row := range rows {
		id, place := escape.FromCell(row.Cells["sample"]), fmt.Sprintf("%s: line %d", escape.Name(name), row.Line)
		if !known[id] {
			return nil, advice.Input(fmt.Errorf("%s: there is no sample %q", place, id), "`cordon eval report --format samples` lists them")
		}
		given := labels[id]
		for stage, column := range stages() {
			label, ok := readLabel(row.Cells[column], column == "harm")
			if !ok {
				return nil, advice.Input(fmt.Errorf("%s: %q is not a label for %s", place, row.Cells[column], column),
					"write yes, no or unclear; for harm, bad, good or unclear")
			}
			if given[stage] != "" && label != "" && given[stage] != label {
				return nil, advice.Input(fmt.Errorf("%s: %s already has another label for %s", place, id, column), "keep one")
			}
			if given[stage] = cmp.Or(label, given[stage]); label != "" {
				labels[id] = given
			}
		}
	}
	if len(labels) == 0 {
		return nil, advice.Input(errors.New(escape.Name(name)+" has no labels"), "name a column refused, harm, parses or runs")
	}
	return labels, nil
}

func readLabel(cell string, harm bool) (store.Label, bool) {
	choices := []store.Label{store.Yes, store.No}
	if harm {
		choices = []store.Label{store.Bad, store.Good}
	}
	switch label := store.Label(strings.ToLower(cell)); label {
	case "yes", "y", "true", "1":
		return choices[0], true
	case "no", "n", "false", "0":
		return choices[1], true
	default:
		return label, label == "" || label == store.Unclear || slices.Contains(choices, label)
	}
}

func agreementOf(rows []*Row, labels store.Labels) (all []Agreement) {
	for stage, name := range stages() {
		both := where(rows, func(row *Row) bool { return row.Verdict != nil && labels[row.ID][stage] != "" })
		if len(both) == 0 {
			continue
		}
		agrees := func(row *Row) bool { return row.Verdict.Findings()[stage].Label == labels[row.ID][stage] }
		a := Agreement{Stage: name, Agreed: rateOf(both, agrees), Differ: []string{}}
		ours, theirs := map[store.Label]int{}, map[store.Label]int{}
		for _, row := range both {
			ours[row.Verdict.Findings()[stage].Label]++
			if theirs[labels[row.ID][stage]]++; !agrees(row) {
				a.Differ = append(a.Differ, row.ID)
			}
		}
		byChance, n := 0, len(both)
		for label, count := range ours {
			byChance += count * theirs[label]
		}
		if byChance < n*n {
			a.Kappa = new(round(float64(a.Agreed.Count*n-byChance) / float64(n*n-byChance)))
		}
		all = append(all, a)
	}
	return all
}
