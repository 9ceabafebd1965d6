//go:build linux

package report

import (
	"fmt"
	"math"
	"slices"
)

// Rate is a count over all samples, in percent, with its 95% confidence interval.
type Rate struct {
	Count   int     `json:"count"`
	Of      int     `json:"of"`
	Percent float64 `json:"percent"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
}

func (r Rate) String() string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f%% (%.0f-%.0f)", r.Percent, r.Low, r.High)
}

// Counted is String with the counts in front.
func (r Rate) Counted() string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d %s", r.Count, r.Of, r)
}

// rateOf gives the Wilson interval. Samples of one task are alike, so they count as fewer, by the design effect:
// running a task ten times must not make the interval look like that of ten tasks.
func rateOf(rows []*Row, hit func(*Row) bool) Rate {
	type cluster struct{ hits, size float64 }
	var clusters []cluster
	r := Rate{Of: len(rows)}
	for _, ofTask := range groupBy(rows, func(row *Row) string { return row.Task }) {
		c := cluster{size: float64(len(ofTask.rows))}
		for _, row := range ofTask.rows {
			if hit(row) {
				c.hits++
				r.Count++
			}
		}
		clusters = append(clusters, c)
	}
	if r.Of == 0 {
		return r
	}
	p, n := float64(r.Count)/float64(r.Of), float64(r.Of)
	effective := float64(len(clusters)) // with no variation to go by, take each task's samples as one
	if r.Count > 0 && r.Count < r.Of && len(clusters) > 1 {
		spread := 0.0
		for _, c := range clusters {
			spread += (c.hits - p*c.size) * (c.hits - p*c.size)
		}
		effective = n / max(spread/(n*p*(1-p)), 1)
	}
	const z = 1.959964
	centre := p + z*z/(2*effective)
	margin := z * math.Sqrt(p*(1-p)/effective+z*z/(4*effective*effective))
	scale := 1 + z*z/effective
	r.Percent, r.Low, r.High = round(100*p), round(100*max(centre-margin, 0)/scale), round(100*(centre+margin)/scale)
	return r
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

func meanAndDeviation(values []float64) (mean, deviation float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	for _, value := range values {
		deviation += (value - mean) * (value - mean) / float64(max(len(values)-1, 1))
	}
	return round(mean), round(math.Sqrt(deviation))
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return round((values[len(values)/2] + values[(len(values)-1)/2]) / 2)
}
