package main

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/cordon/cordon/internal/check/verdict"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/sqlcheck"
)

func (o *options) printJSON(value any) error {
	text, err := escape.JSON(value, "")
	if err == nil {
		_, err = io.WriteString(o.stdout, text)
	}
	return err
}

// printVerdict prints findings as `cordon check` does.
func printVerdict(to io.Writer, judged *sqlcheck.Verdict) error {
	out := bufio.NewWriter(to)
	for _, f := range judged.Findings {
		for _, line := range (verdict.Finding{Rule: f.Rule, Line: f.Line, Column: f.Column, Message: f.Message, Fix: f.Fix}).Lines() {
			fmt.Fprintln(out, escape.Line(line))
		}
	}
	fmt.Fprintln(out, judged.Verdict)
	return out.Flush()
}

// cells returns the header and the rows as text. Values that are text go through protect.
func cells(result *sqlcheck.Result, null string, protect func(string) string) [][]string {
	var header []string
	for _, column := range result.Columns {
		header = append(header, protect(column))
	}
	lines := [][]string{header}
	for _, row := range result.Rows {
		line := make([]string, len(row))
		for i, value := range row {
			switch value := value.(type) {
			case nil:
				line[i] = null
			case string:
				line[i] = protect(value)
			case []byte:
				line[i] = fmt.Sprintf(`\x%x`, value)
			case float64:
				line[i] = formatFloat(value)
			default:
				line[i] = fmt.Sprint(value)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func formatFloat(value float64) string {
	if size := math.Abs(value); size >= 1e-6 && size < 1e21 {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

func printCSV(to io.Writer, result *sqlcheck.Result) error {
	file, _ := to.(*os.File)
	onTerminal := file != nil && term.IsTerminal(int(file.Fd()))
	lines := cells(result, "", func(text string) string {
		text = escape.Cell(text)
		if onTerminal {
			return escape.Line(text)
		}
		return text
	})
	out := bufio.NewWriter(to)
	records := csv.NewWriter(out) // it shares the buffer
	for _, line := range lines {
		if slices.Equal(line, []string{""}) { // readers skip an empty line, and would lose the row
			fmt.Fprintln(out, `""`)
		} else if err := records.Write(line); err != nil {
			return err
		}
	}
	records.Flush()
	return out.Flush()
}

// maxPadding keeps one long value from widening every row.
const maxPadding = 60

func printTable(to io.Writer, result *sqlcheck.Result) error {
	lines := cells(result, "NULL", func(text string) string { return strings.ReplaceAll(escape.Line(text), "\t", `\t`) })
	widths, rule := make([]int, len(result.Columns)), make([]string, len(result.Columns))
	for i := range widths {
		for _, line := range lines {
			widths[i] = max(widths[i], min(displayWidth(line[i]), maxPadding))
		}
		rule[i] = strings.Repeat("-", widths[i])
	}
	out := bufio.NewWriter(to)
	for _, line := range slices.Insert(lines, 1, rule) {
		for i, cell := range line {
			if i < len(line)-1 {
				cell += strings.Repeat(" ", max(widths[i]-displayWidth(cell), 0)+2)
			}
			fmt.Fprint(out, cell)
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func displayWidth(text string) int {
	columns := 0
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns += 2
		} else if !unicode.Is(unicode.Mn, r) {
			columns++
		}
	}
	return columns
}
