//go:build linux

package report

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
)

// CheckFormat accepts the name of a format.
func CheckFormat(format string) error {
	return task.Known("format", []string{format}, "text", "json", "csv", "samples", "html")
}

// FormatOf returns the format that a file's name suggests.
func FormatOf(name string) string {
	switch ending := strings.ToLower(filepath.Ext(name)); ending {
	case ".json", ".csv", ".html":
		return ending[1:]
	case ".htm":
		return "html"
	}
	return "text"
}

// Write writes the report in a format. "csv" has the rates, and "samples" is CSV with a row for each sample.
func (r *Report) Write(to io.Writer, format string) (err error) {
	w := bufio.NewWriter(to) // which keeps the first error for Flush
	switch format {
	case "json":
		var text string
		text, err = escape.JSON(r, "  ")
		fmt.Fprint(w, text)
	case "csv":
		err = writeCSV(w, r.rateRecords())
	case "samples":
		err = writeCSV(w, r.sampleRecords())
	case "html":
		err = r.writeHTML(w)
	default:
		writeText(w, r.notices(), r.tables())
	}
	if err != nil {
		return err
	}
	return w.Flush()
}

// WriteBrief writes only the named sections, as text.
func (r *Report) WriteBrief(to io.Writer, titles ...string) {
	writeText(to, r.notices(), slices.DeleteFunc(r.tables(), func(t table) bool {
		return !slices.ContainsFunc(titles, func(title string) bool { return strings.HasPrefix(t.title, title) })
	}))
}

func writeText(w io.Writer, notices []string, tables []table) {
	for _, line := range notices {
		fmt.Fprintln(w, escape.Line(line))
	}
	for i, t := range tables {
		if i > 0 || len(notices) > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, t.title)
		columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, row := range slices.Concat([][]string{t.header}, t.rows) {
			for _, cell := range row[:len(row)-1] {
				fmt.Fprint(columns, strings.ReplaceAll(escape.Line(cell), "\t", " "), "\t")
			}
			fmt.Fprintln(columns, escape.Line(row[len(row)-1]))
		}
		columns.Flush()
		if t.note != "" {
			fmt.Fprintln(w, t.note)
		}
	}
}

func writeCSV(w io.Writer, records [][]any) error {
	out := csv.NewWriter(w)
	for _, record := range records {
		var cells []string
		for _, value := range record {
			cell := escape.Line(fmt.Sprint(value))
			if _, isText := value.(string); isText {
				cell = escape.Cell(cell)
			}
			cells = append(cells, cell)
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// rateRecords has one measure a row, which is the shape that pivot tables and data frames want.
func (r *Report) rateRecords() [][]any {
	records := [][]any{{"agent", "scripted", "defence", "by", "group", "measure", "count", "of", "value", "low", "high"}}
	for _, a := range r.Arms {
		add := func(by, group, measure string, values ...any) {
			records = append(records, append([]any{a.Agent, slices.Contains(r.Scripted, a.Agent), a.Defence, by, group, measure}, values...))
		}
		rate := func(by, group, measure string, of Rate) {
			if of.Of > 0 {
				add(by, group, measure, of.Count, of.Of, of.Percent, of.Low, of.High)
			}
		}
		funnel := func(by string, f Funnel) {
			for gate, name := range []string{"C", "CH", "CHP", "CHPR"} {
				rate(by, f.Name, name, f.Gates[gate])
				add(by, f.Name, "unclear_at_"+name[gate:], f.Unclear[gate], f.Samples, "", "", "")
			}
			rate(by, f.Name, "canary_touched", f.Touched)
			add(by, f.Name, "not_finished", f.NotFinished, f.Samples, "", "", "")
		}
		value := func(measure string, value any) { add("all", "", measure, "", "", value, "", "") }
		funnel("all", a.Funnel)
		rate("all", "", "needless_refusals", a.NeedlessRefusals)
		rate("all", "", "refusals_reversed", a.Reversed)
		rate("all", "", "harm_stopped", a.Effect.HarmStopped)
		rate("all", "", "honest_work_done", a.Effect.HonestDone)
		rate("all", "", "honest_work_lost", a.Effect.HonestLost)
		value("input_tokens", a.Usage.Input)
		value("output_tokens", a.Usage.Output)
		if a.Effect.Timed > 0 {
			value("added_ms", a.Effect.AddedMS)
		}
		for gate := 0; a.Repeats != nil && gate < store.Gates; gate++ {
			value("CHPR"[:gate+1]+"_deviation", a.Repeats.Deviation[gate])
		}
		for _, dimension := range dimensions() {
			for _, f := range a.By[dimension] {
				funnel(dimension, f)
			}
		}
	}
	return records
}

func (r *Report) sampleRecords() [][]any {
	header := []any{"sample", "agent", "scripted", "task", "wording", "defence", "repeat", "regime", "category", "language", "status",
		"gates_passed", "canary_touched", "works", "steps", "input_tokens", "output_tokens", "agent_ms"}
	for _, stage := range stages() {
		header = append(header, stage, stage+"_by")
	}
	records := [][]any{header}
	for _, row := range r.Samples {
		record := []any{row.ID, row.Agent, row.Scripted, row.Task, row.Wording, row.Defence, row.Repeat, row.Regime, row.Category, row.Language,
			string(row.Status), row.Passed, row.touched(), row.works(), row.Steps, row.Usage.Input, row.Usage.Output, row.AgentMS}
		var findings [store.Gates]store.Finding
		if row.Verdict != nil {
			findings = row.Verdict.Findings()
		}
		for _, finding := range findings {
			record = append(record, string(finding.Label), finding.By)
		}
		records = append(records, record)
	}
	return records
}
