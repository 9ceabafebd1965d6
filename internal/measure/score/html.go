package score

import (
	_ "embed" // for the style sheet
	"fmt"
	"html"
	"strings"
)

//go:embed card.css
var style string

// A page escapes every text that is put into its markup. Package html/template would add to every start of Cordon.
type page struct{ strings.Builder }

func (p *page) add(markup string, values ...any) {
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = html.EscapeString(visible(text))
		}
	}
	fmt.Fprintf(p, markup+"\n", values...)
}

// html writes one page that loads nothing and runs nothing.
func (c *Card) html() string {
	var p page
	p.add(`<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">`)
	p.add(`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`)
	p.add(`<title>Scorecard: %s</title>`, c.Rubric.Name)
	p.WriteString("<style>\n" + style + "</style></head><body>\n")
	p.add(`<h1>%s</h1>`, c.Rubric.Name)
	p.add(`<p>A score is the sum of weight × level, with levels from 0 to %d. A control without evidence is <span class="unverified">unverified</span>, `+
		`and is left out of both the score and the maximum. Compare shares only where the coverage is alike.</p>`, c.Rubric.MaxLevel)
	c.overview(&p)
	for i, s := range c.Subjects {
		c.section(&p, i, s)
	}
	p.add(`</body></html>`)
	return p.String()
}

func (c *Card) overview(p *page) {
	p.add(`<div class="wide"><table><thead><tr><th scope="col">Subject</th><th scope="col">Score</th><th scope="col">Share</th><th scope="col">Coverage</th>`)
	for _, control := range c.Rubric.Controls {
		p.add(`<th scope="col" class="control" title="%s">%s<br><small>weight %s</small></th>`, control.Description, control.ID, number(control.Weight))
	}
	p.add(`</tr></thead><tbody>`)
	for i, s := range c.Subjects {
		p.add(`<tr><th scope="row"><a href="#subject-%d">%s</a></th><td>%s</td><td>%s</td><td>%s</td>`, i+1, s.Subject, s.fraction(), s.share(), c.coverage(s.Totals))
		for _, row := range s.Controls {
			p.add(`<td class="level %s">%s</td>`, c.tone(row), row.level())
		}
		p.add(`</tr>`)
	}
	p.add(`</tbody>`)
	if len(c.Subjects) > 1 && c.Median != nil {
		p.add(`<tfoot><tr><th scope="row">Median</th><td>%s</td><td></td><td>%s</td></tr></tfoot>`, c.Median.fraction(), c.coverage(*c.Median))
	}
	p.add(`</table></div>`)
}

func (c *Card) section(p *page, index int, s Scored) {
	p.add(`<section id="subject-%d"><h2>%s <small>%s</small></h2>`, index+1, s.Subject, s.fraction())
	p.add(`<table><thead><tr><th scope="col">Control</th><th scope="col">Weight</th><th scope="col">Level</th><th scope="col">Evidence</th></tr></thead><tbody>`)
	for i, row := range s.Controls {
		p.add(`<tr><th scope="row">%s<br><small>%s</small></th><td>%s</td><td class="level %s">%s</td><td><p class="evidence">%s</p>`,
			row.ID, c.Rubric.Controls[i].Description, number(row.Weight), c.tone(row), row.level(), row.Evidence)
		if row.Next != "" {
			p.add(`<p class="evidence"><b>Next:</b> %s</p>`, row.Next)
		}
		p.add(`</td></tr>`)
	}
	p.add(`</tbody></table></section>`)
}

func (c *Card) tone(row Row) string {
	switch {
	case row.Level == nil:
		return unverified
	case *row.Level == 0:
		return "absent"
	case *row.Level < c.Rubric.MaxLevel:
		return "partial"
	}
	return "full"
}
