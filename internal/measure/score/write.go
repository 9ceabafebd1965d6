package score

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

// Format is a way to write a Card.
type Format string

// The formats. JSON and CSV can be read again as assessments.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
	HTML  Format = "html"
)

// ParseFormat accepts the name of a format.
func ParseFormat(name string) (Format, error) {
	names := []string{string(Table), string(JSON), string(CSV), string(HTML)}
	if name = strings.ToLower(name); !slices.Contains(names, name) {
		return "", advice.Input(fmt.Errorf("unknown format %s", quoted(name)), "%s", policy.Choose(name, names))
	}
	return Format(name), nil
}

// FormatOf tells a format from a file's name.
func FormatOf(path string) (Format, error) {
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".json", ".csv", ".html":
		return Format(extension[1:]), nil
	case ".htm":
		return HTML, nil
	case ".txt":
		return Table, nil
	}
	return "", advice.Input(fmt.Errorf("the name %s does not tell a format", escape.Name(path)), "end it in .json, .csv, .html or .txt, or add --format")
}

// Render writes the card. A table shows each control's evidence if there is one subject, or with details.
func (c *Card) Render(format Format, details bool) (string, error) {
	switch format {
	case JSON:
		return escape.JSON(c, "  ")
	case CSV:
		return c.csv()
	case HTML:
		return c.html(), nil
	}
	return c.table(details || len(c.Subjects) == 1), nil
}

// oneLine makes text safe for a terminal's line, or a column in it.
func oneLine(text string) string { return escape.Line(strings.Join(strings.Fields(text), " ")) }

func (c *Card) table(details bool) string {
	var out strings.Builder
	for i := 0; details && i < len(c.Subjects); i++ {
		c.detail(&out, c.Subjects[i])
	}
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "SUBJECT\tSCORE\tSHARE\tCOVERAGE")
	for _, s := range c.Subjects {
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", oneLine(s.Subject), s.fraction(), s.share(), c.coverage(s.Totals))
	}
	if len(c.Subjects) > 1 && c.Median != nil {
		fmt.Fprintf(columns, "(median)\t%s\t\t%s\n", c.Median.fraction(), c.coverage(*c.Median))
	}
	_ = columns.Flush() // into memory
	return out.String()
}

func (c *Card) detail(out *strings.Builder, s Scored) {
	if len(c.Subjects) > 1 {
		fmt.Fprintf(out, "== %s\n\n", oneLine(s.Subject))
	}
	for _, row := range s.Controls {
		if row.Level == nil {
			fmt.Fprintf(out, "%s: unverified, weight %s\n", oneLine(row.ID), number(row.Weight))
		} else {
			fmt.Fprintf(out, "%s: level %d of %d, weight %s\n", oneLine(row.ID), *row.Level, c.Rubric.MaxLevel, number(row.Weight))
		}
		for line := range strings.Lines(row.Evidence) {
			fmt.Fprintf(out, "    %s\n", oneLine(line))
		}
		if row.Next != "" {
			fmt.Fprintf(out, "    Next: %s\n", oneLine(row.Next))
		}
	}
	out.WriteString("\n")
}

// visible spells out the control characters in text, but keeps its lines.
func visible(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape.Line(line)
	}
	return strings.Join(lines, "\n")
}

// asText keeps a spreadsheet from computing a cell.
func asText(text string) string { return escape.Cell(visible(text)) }

func (c *Card) csv() (string, error) {
	rows := [][]string{{"subject", "control", "level", "evidence", "next", "weight", "points", "score", "max", "coverage"}}
	for _, s := range c.Subjects {
		totals := []string{"", "", "0"}
		if s.Coverage > 0 {
			totals = []string{number(s.Score), number(s.Max), number(s.Coverage)}
		}
		for _, row := range s.Controls {
			points := ""
			if row.Points != nil {
				points = number(*row.Points)
			}
			rows = append(rows, append([]string{asText(s.Subject), asText(row.ID), row.level(), asText(row.Evidence), asText(row.Next), number(row.Weight), points}, totals...))
		}
	}
	var out strings.Builder
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.String(), err
}

// TOML writes the rubric as a file that ReadRubric takes.
func (r *Rubric) TOML() string {
	text := fmt.Sprintf("version = %d\nname = %s\nmax-level = %d\n", Version, load.Quote(r.Name), r.MaxLevel)
	for _, c := range r.Controls {
		text += fmt.Sprintf("\n[[controls]]\nid = %s\nweight = %s\ndescription = %s\n", load.Quote(c.ID), number(c.Weight), load.Quote(c.Description))
	}
	return text
}

// Blank writes an assessment to fill in.
func (r *Rubric) Blank() string {
	text := fmt.Sprintf("version = %d\nsubject = \"what was assessed\"\n", Version)
	for _, c := range r.Controls {
		text += fmt.Sprintf("\n# %s\n[controls.%s]\nlevel = \"unverified\"  # or 0 to %d\nevidence = \"\"\n", oneLine(c.Description), tomlKey(c.ID), r.MaxLevel)
	}
	return text
}

func tomlKey(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") == "" {
		return name
	}
	return load.Quote(name)
}
