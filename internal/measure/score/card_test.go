package score

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The totals are the published ones. The levels behind them are not known, so the file's are invented.
func TestTheFivePublishedRows(t *testing.T) {
	reading, err := Builtin().Read("testdata/five.csv")
	must(t, err)
	card := Builtin().Score(reading.Assessments...)
	var got []Totals
	for _, s := range card.Subjects {
		got = append(got, s.Totals)
	}
	if want := []Totals{{30, 44, 6}, {9, 18, 2}, {13, 22, 3}, {5, 10, 1}, {21, 30, 4}}; !reflect.DeepEqual(got, want) || *card.Median != (Totals{13, 22, 3}) {
		t.Errorf("got %v, with the medians %v", got, card.Median)
	}
	if most := Builtin().Max(); most != 60 {
		t.Errorf("the most is %v", most)
	}
}

func TestUnverifiedNeverBecomesZero(t *testing.T) {
	random, rubric := rand.New(rand.NewPCG(1, 2)), Builtin()
	for range 200 {
		a, want := Assessment{"a", map[string]Finding{}}, Totals{}
		for _, c := range rubric.Controls {
			switch level := random.IntN(6); level {
			case 3:
			case 4:
				a.Findings[c.ID] = Finding{Evidence: "looked, and found nothing"}
			case 5:
				a.Findings[c.ID] = Finding{Level: new(0)}
			default:
				a.Findings[c.ID] = Finding{Level: &level, Evidence: "seen"}
				want = Totals{want.Score + c.Weight*float64(level), want.Max + 2*c.Weight, want.Coverage + 1}
			}
		}
		card := rubric.Score(a, Assessment{Subject: "nothing known"})
		if card.Subjects[0].Totals != want || card.Subjects[1].Percent != nil || want.Coverage > 0 && *card.Median != want {
			t.Fatalf("want %v, got %+v", want, card)
		}
		for _, format := range []Format{JSON, CSV} {
			text, err := card.Render(format, false)
			must(t, err)
			if again := scored(t, "again."+string(format), text); !reflect.DeepEqual(again, card) {
				t.Fatalf("%s reads back otherwise:\n%s", format, text)
			}
		}
	}
}

func TestTheGate(t *testing.T) {
	card := scored(t, "a.csv", "control,level,evidence\n"+Egress+",2,x\n"+Logging+",1,x\n") // 13 of 16
	for _, c := range []struct {
		least            string
		coverage, missed int
	}{{"", 0, 0}, {"13", 2, 0}, {"13.5", 0, 1}, {"81.25%", 0, 0}, {"82%", 0, 1}, {"60", 3, 2}} {
		gate, err := Builtin().ParseGate(c.least, c.coverage)
		if must(t, err); len(card.Missed(gate)) != c.missed {
			t.Errorf("%+v: got %q", c, card.Missed(gate))
		}
	}
	if gate, _ := Builtin().ParseGate("1%", 0); len(Builtin().Score(Assessment{Subject: "a"}).Missed(gate)) != 1 {
		t.Error("knowing nothing passes")
	}
	for _, bad := range []string{"61", "101%", "-1", "NaN", "most"} {
		if _, err := Builtin().ParseGate(bad, 0); err == nil {
			t.Errorf("%s is taken", bad)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, text := range []string{`=HYPERLINK("x")`, " \t+1", "-2", "@a", "'=a", "\r=a", `"><img src=x onerror=a()>`, "</style></title><script>", "\x1b[2J\u202e%s"} {
		f.Add(text)
	}
	render := func(t *testing.T, text string, format Format) string {
		rubric := &Rubric{Name: text, MaxLevel: 2, Controls: []Control{{text, 1, text}}}
		out, err := rubric.Score(Assessment{text, map[string]Finding{text: {new(1), text + ".", text + "."}}}).Render(format, true)
		must(t, err)
		return out
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := csv.NewReader(strings.NewReader(render(t, text, CSV))).ReadAll()
		must(t, err)
		for _, cell := range rows[1] {
			if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 || len(rows) != 2 {
				t.Errorf("a spreadsheet would compute %q", cell)
			}
		}
		if got, want := markup(t, render(t, text, HTML)), markup(t, render(t, "plain", HTML)); got != want {
			t.Errorf("the markup changed to %s", got)
		}
		for _, format := range []Format{Table, JSON, CSV, HTML} {
			if strings.ContainsAny(render(t, text, format), "\x1b\r\u202e") {
				t.Errorf("%s has a control character", format)
			}
		}
	})
}

// markup lists a page's tags and the names of their attributes.
func markup(t *testing.T, page string) (tags string) {
	for tokens := html.NewTokenizer(strings.NewReader(page)); ; {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			if !errors.Is(tokens.Err(), io.EOF) {
				t.Fatal(tokens.Err())
			}
			return tags
		case html.TextToken:
		default:
			token := tokens.Token()
			tags += fmt.Sprint(kind, token.DataAtom, len(token.Attr), " ")
		}
	}
}
