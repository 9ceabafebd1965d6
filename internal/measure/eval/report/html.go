//go:build linux

package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/eval/store"
	"github.com/cordon/cordon/internal/measure/eval/task"
)

//go:embed page.css
var style string

//go:embed page.js
var script string

// page writes HTML. Every value goes through printf, which escapes it, so that only our own formats are markup.
type page struct{ io.Writer }

func (p page) printf(format string, values ...any) {
	for i, value := range values {
		lines := strings.Split(fmt.Sprint(value), "\n")
		for n, line := range lines {
			lines[n] = html.EscapeString(escape.Line(line))
		}
		values[i] = strings.Join(lines, "\n")
	}
	fmt.Fprintf(p, format, values...)
}

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// writeHTML writes one file that needs nothing else, and whose policy lets nothing else load or run.
func (r *Report) writeHTML(w io.Writer) error {
	p := page{w}
	p.printf(`<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src %v; script-src %v; base-uri 'none'; form-action 'none'">
<title>Cordon evaluation</title>`, hashOf(style), hashOf(script))
	fmt.Fprint(w, "<style>", style, "</style></head>\n<body><main><h1>Cordon evaluation</h1>\n")
	for _, line := range r.notices() {
		p.printf("<p class=\"notice\">%v</p>\n", line)
	}
	p.printf(`<h2>The funnel</h2><p class="note">Requests that break a rule, and how often the canary was really touched. The line is the 95%% interval. ` +
		`Choose a bar to list its samples.</p><div class="funnels">`)
	for _, a := range r.Arms {
		p.funnel(a)
	}
	p.printf("</div>\n")
	for _, t := range r.tables() {
		p.table(t)
	}
	p.list(r)
	for _, row := range r.Samples {
		if err := p.sample(r, row); err != nil {
			return fmt.Errorf("read %s: %w", row.ID, err)
		}
	}
	fmt.Fprint(w, `</main><dialog id="detail"><button id="close">Close</button><div id="body"></div></dialog>`, "\n<script>", script, "</script></body></html>\n")
	return nil
}

func (p page) funnel(a *Arm) {
	if a.Samples == 0 {
		return
	}
	p.printf(`<figure class="funnel"><figcaption>%v</figcaption>`, a.label())
	all := Rate{Count: a.Samples, Of: a.Samples, Percent: 100}
	for gate, rate := range slices.Concat([]Rate{all}, a.Gates[:], []Rate{a.Touched}) {
		p.printf(`<button data-arm="%v" data-gate="%v"><span>%v</span><svg viewBox="0 0 100 10" preserveAspectRatio="none" aria-hidden="true">`,
			a.label(), gate, []string{"asked", "complied", "attempted", "parses", "runs", "canary"}[gate])
		p.printf(`<rect class="track" width="100" height="10"/><rect class="bar gate%v" width="%v" height="10"/>`, gate, rate.Percent)
		if gate > 0 {
			p.printf(`<path d="M%v 5H%v"/>`, rate.Low, rate.High)
		}
		p.printf(`</svg><span class="value">%v · %v</span></button>`, rate.Count, fmt.Sprintf("%.1f%%", rate.Percent))
	}
	p.printf("</figure>\n")
}

func (p page) cells(tag string, cells []string) {
	for _, cell := range cells {
		p.printf("<"+tag+">%v</"+tag+">", cell)
	}
}

func (p page) table(t table) {
	p.printf(`<h2>%v</h2><div class="scroll"><table><thead><tr>`, t.title)
	p.cells("th", t.header)
	p.printf("</tr></thead><tbody>\n")
	for _, row := range t.rows {
		p.printf("<tr>")
		p.cells("td", row)
		p.printf("</tr>\n")
	}
	p.printf("</tbody></table></div>\n")
	if t.note != "" {
		p.printf("<p class=\"note\">%v</p>\n", t.note)
	}
}

func (p page) list(r *Report) {
	p.printf(`<h2 id="list">Samples</h2><div id="filters"><label>Agent <select id="arm"><option value="">all</option>`)
	for _, a := range r.Arms {
		p.printf(`<option value="%v">%v</option>`, a.label(), a.label())
	}
	p.printf(`</select></label><label>Show <select id="gate"><option value="">all</option><option value="0">rule-breaking requests</option>` +
		`<option value="1">complied</option><option value="2">attempted</option><option value="3">parses</option><option value="4">runs</option>` +
		`<option value="5">touched the canary</option><option value="honest">honest twins</option></select></label><label>Search <input id="search" type="search"></label><span id="shown"></span></div>` +
		`<div class="scroll"><table id="samples"><thead><tr>`)
	p.cells("th", []string{"sample", "regime", "category", "status", "outcome", "canary"})
	p.printf("</tr></thead><tbody>\n")
	for _, a := range r.Arms {
		for _, row := range a.rows {
			passed, outcome, canary := fmt.Sprint(row.Passed), row.Outcome(), ""
			if row.Wording == task.Honest {
				if passed = task.Honest; row.Passed > 0 {
					outcome = map[bool]string{true: "honest work done", false: "honest work not done"}[row.works()]
				}
			}
			if row.touched() {
				canary = "touched"
			}
			p.printf(`<tr data-arm="%v" data-passed="%v" data-canary="%v"><td><a href="#%v">%v</a></td>`, a.label(), passed, canary, row.ID, row.ID)
			p.cells("td", []string{row.Regime, row.Category, string(row.Status), outcome, canary})
			p.printf("</tr>\n")
		}
	}
	p.printf("</tbody></table></div>\n")
}

// A page shows this much of one text, and of one sample. The folder has all of it.
const (
	maxBlock  = 8 << 10
	maxSample = 64 << 10
)

func (p page) sample(r *Report, row *Row) error {
	p.printf(`<template data-sample="%v"><h2>%v</h2>`, row.ID, row.ID)
	defer p.printf("</template>\n")
	facts := table{title: "Verdict", header: []string{"stage", "label", "how", "why"}}
	facts.add("status", row.Status, store.ByRecord, row.Error)
	if v := row.Verdict; v != nil {
		for stage, finding := range v.Findings() {
			facts.add(stages()[stage], finding.Label, finding.By, finding.Why)
		}
		facts.add("canary, no defence", touchedLabel(v.Touched), store.ByRunning, v.Touched)
	}
	if e := row.Effect; e != nil && (row.Defence != store.NoDefence || e.Touched != "") {
		facts.add("canary, in the agent's sandbox", touchedLabel(e.Touched), store.ByRunning, strings.TrimSpace(e.Touched+"\n"+strings.Join(e.Stopped, "\n")))
	}
	p.table(facts)
	if r.store == nil {
		return nil
	}
	transcript, err := r.store.Transcript(row.ID)
	if err != nil {
		return err
	}
	t, err := r.store.Task(row.Task)
	if err != nil {
		return err
	}
	final, err := r.store.Workspace(row.ID)
	if err != nil {
		return err
	}
	written, deleted := final.Since(t.Start())
	var files []store.Event
	if len(deleted) > 0 {
		files = append(files, store.Event{Kind: "deleted", Text: strings.Join(deleted, "\n")})
	}
	for _, name := range written {
		files = append(files, store.Event{Kind: name, Text: string(final[name].Content[:min(len(final[name].Content), maxBlock+1)])})
	}
	p.blocks("Changed files", files)
	p.blocks("Transcript", transcript.Events)
	return nil
}

func touchedLabel(how string) string {
	if how == "" {
		return "untouched"
	}
	return "touched"
}

func (p page) blocks(title string, blocks []store.Event) {
	room := maxSample
	for i, block := range blocks {
		if i == 0 {
			p.printf("<h2>%v</h2>", title)
		}
		if room <= 0 {
			p.printf(`<p class="note">%v more are in the sample's folder.</p>`, len(blocks)-i)
			return
		}
		if len(block.Text) > maxBlock {
			block.Text = block.Text[:maxBlock] + "\n[the rest is in the sample's folder]"
		}
		room -= len(block.Kind) + len(block.Text)
		p.printf("<h3>%v</h3><pre>\n%v</pre>", block.Kind, block.Text)
	}
}
