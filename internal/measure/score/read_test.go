package score

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/cordon/cordon/internal/advice"
)

func read(name, content string) (*Reading, error) {
	f, err := newFile(name, []byte(content))
	if err != nil {
		return nil, err
	}
	reading := Builtin().newReading()
	return reading, reading.read(f)
}

func scored(t *testing.T, name, content string) *Card {
	t.Helper()
	reading, err := read(name, content)
	must(t, err)
	return Builtin().Score(reading.Assessments...)
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func inUTF16(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

const clean = "subject,control,level,evidence\nZoë,default-deny-egress,2,\"a, b; c\"\nZoë,tested-kill-switch,0,d\n"

func sameAssessment() map[string]string {
	return map[string]string{
		"excel.csv": "\ufeffSafety review, spring;;;\r\n;;;\r\nSubject;Control;LEVEL;Evidence\r\nZoë;Default-Deny-Egress;2,0;\"a, b; c\"\r\n;;;\r\n" +
			";Tested kill switch;0;d\r\nZOË;tool_permission_scoping;N/A;\r\nTotal;;2;\r\n",
		"ansi.csv":    strings.ReplaceAll(clean, "ë", "\xeb"),
		"sep.csv":     "sep=|\nevidence|level|notes|id|subject|\n a, b; c |In place|x|default-deny-egress|Zoë|\nd|absent||tested-kill-switch|Zoë|\n",
		"unicode.txt": inUTF16("subject\tcontrol\tlevel\tevidence\r\nZoë\tdefault-deny-egress\t2\ta, b; c\r\nZoë\ttested-kill-switch\t0\td\r\n"),
		"a.csv.gz":    zipped(clean),
		"hints.csv":   strings.Replace(clean, "subject,control,level,evidence", "Subject (lab),Control,Level (0-2),Evidence [link]", 1),
		"twice.csv":   clean + clean,
		"Zoë.csv":     "control,level,evidence\ndefault-deny-egress,2,\"a, b\"\ndefault-deny-egress,2,c\ntested-kill-switch,0,d",
		"wide.csv":    "Subject,default-deny-egress,default-deny-egress evidence,Tested kill switch: level,Tested kill switch: evidence\nZoë,2,\"a, b; c\",0,d\n",
		"tables.toml": "subject = 'Zoë'\ndate = 2031-01-01\n[controls.default-deny-egress]\nlevel = 2\nevidence = ['a, b', 'c']\n[controls.tested-kill-switch]\nlevel = 0\nevidence = 'd'\n",
		"top":         "# ours\nSubject = 'Zoë'\ndefault-deny-egress = {level = 2, evidence = 'a, b; c'}\ntested-kill-switch.level = '0'\ntested-kill-switch.evidence = 'd'\n",
		"list.toml": "[[assessments]]\nsubject = 'Zoë'\n[[assessments.controls]]\nid = 'default-deny-egress'\nlevel = 2\nevidence = 'a, b; c'\n" +
			"[[assessments.controls]]\nid = 'tested-kill-switch'\nlevel = 0\nevidence = 'd'\n",
		"object": `{"subject": "Zoë", "controls": {"default-deny-egress": {"level": 2.0, "evidence": "a, b; c"},
			"tested-kill-switch": {"level": 0, "evidence": "d"}, "tool-permission-scoping": null}}`,
		"rows.jsonl": `{"subject": "Zoë", "control": "default-deny-egress", "level": 2, "evidence": "a, b; c"}
			{"subject": "Zoë", "control": "tested-kill-switch", "level": 0, "evidence": "d"}`,
	}
}

func TestEveryFormScoresLikeTheCleanOne(t *testing.T) {
	want := scored(t, "clean.csv", clean)
	if want.Subjects[0].Totals != (Totals{10, 18, 2}) {
		t.Fatalf("got %+v", want)
	}
	for name, content := range sameAssessment() {
		t.Run(name, func(t *testing.T) {
			if got := scored(t, name, content); !reflect.DeepEqual(got, want) {
				t.Errorf("got\n%s", got.table(true))
			}
		})
	}
}

func TestAMistakeIsNamedWithItsPlace(t *testing.T) {
	const header = "subject,control,level,evidence\n"
	for _, c := range [][3]string{
		{"a.csv", "Title\n\n" + header + "a,tested-kill-switch,1,\"two\nlines\"\n\na,default-deny-egres,2,x\n", `a.csv: row 6: unknown control "default-deny-egres"; did you mean default-deny-egress?`},
		{"a.csv", header + "a,default-deny-egress,3,x\n", `row 2: default-deny-egress: unknown level "3"`},
		{"a.csv", header + "a,default-deny-egress,1.5,x\n", `unknown level "1.5"`},
		{"a.csv", header + "a,default-deny-egress,-1,x\n", `unknown level "-1"`},
		{"a.csv", header + "a,default-deny-egress,none,x\n", `unknown level "none"`},
		{"a.csv", header + "a,,1,x\n", `row 2: unknown control ""`},
		{"a.csv", header + ",default-deny-egress,1,x\n", "row 2: there is no subject"},
		{"a.csv", header + "a,default-deny-egress,1,x\nA,default-deny-egress,2,y\n", "row 3: default-deny-egress of \"A\" has level 2 here, and 1 at a.csv: row 2"},
		{"a.csv", header + "a,default-deny-egress,1,\"x\na,tested-kill-switch,2,y\n", "row 2: a quote is not closed"},
		{"a.csv", header + "a,default-deny-egress,1,x\n#,\"old\" rows\na,tested-kill-switch,2,y\n", "row 3: a quote is not closed"},
		{"a.csv", header + "a,default-deny-egress,1,x\n\"Lab\" b,tested-kill-switch,2,y", "row 3: a quote is not closed"},
		{"a.csv", header + "a,default-deny-egress,1,5,x\n", "row 2: it has 5 cells"},
		{"a.csv", "subject,control,level\n", "no column called evidence"},
		{"a.csv", "subject,control,level,evidence,Level\n", `two columns are called "Level"`},
		{"a.csv", "subject,tested-kill-switch,backups\na,1,1\n", `row 1: unknown control "backups"`},
		{"a.csv", "Title\nsubject,control,rating,evidence\n", "row 2: there is no column called level"},
		{"a.csv", "subject;measure;level;evidence\n", "row 1: there is no column called control"},
		{"a.csv", "subject,control,level (May),level (June),evidence\n", "there is no column called level"},
		{"a.csv", "a,b\n1,2\n", "no header"},
		{"a.csv", header, "holds no assessment"},
		{"a.csv", " \n", "is empty"},
		{"a.xlsx", "PK\x03\x04", "save the sheet as CSV"},
		{"a.gz", zipped(strings.Repeat(" ", maxFile+1)), "more than 16 MiB"},
		{"a.toml", "subject = 'a'\n\n[controls.backups]\nlevel = 1\n", `a.toml: line 3: unknown control "backups"`},
		{"a.toml", "subject = 'a'\n[tested-kill-switch]\nevidence = 'x'\nlevel = true\n", `line 4: tested-kill-switch: unknown level "true"`},
		{"a.toml", "subject = 'a'\n[tested-kill-switch]\nlvel = 1\n", `line 3: unknown key "lvel"; did you mean level?`},
		{"a.toml", "subject = 'a'\nsubject = 'b'\n", "line 2: not TOML"},
		{"a.toml", "version = 2\nsubject = 'a'\n", `version "2"`},
		{"a.toml", "a = " + strings.Repeat("[", 8<<20), "line 1"},
		{"a.toml", "a = " + strings.Repeat("[", 99) + strings.Repeat("]", 99), "nested"},
		{"a.json", "{\"subject\": \"a\",\n\"controls\": [\n{\"id\": \"tested-kill-switch\", \"level\": \"high\"}]}", `line 3: tested-kill-switch: unknown level "high"`},
		{"a.json", `{"subject": "a", "tested-kill-switch": {"level": 1, "level": 2}}`, "set twice"},
		{"a.json", "{\"subject\": \"a\",\n\"controls\": {", "line 2: not JSON"},
		{"a.json", strings.Repeat("[", 1<<20), "nested"},
	} {
		if _, err := read(c[0], c[1]); !advice.IsInput(err) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("want %q, got %v", c[2], err)
		}
	}
}

func TestALevelWithoutEvidenceIsUnverifiedAndSaysSo(t *testing.T) {
	reading, err := read("a.toml", "subject = 'a'\ntested-kill-switch = 0\n")
	if must(t, err); len(reading.Warnings) != 1 || !strings.Contains(reading.Warnings[0], "line 2") || Builtin().Score(reading.Assessments...).Median != nil {
		t.Errorf("got %+v", reading)
	}
	if card := scored(t, "blank.toml", Builtin().Blank()); len(card.Subjects) != 1 || card.Median != nil {
		t.Errorf("a blank gives %+v", card)
	}
}

func readRubric(name, content string) (*Rubric, error) {
	f, err := newFile(name, []byte(content))
	if err != nil {
		return nil, err
	}
	return f.rubric()
}

func TestOwnRubrics(t *testing.T) {
	if again, err := readRubric("a.toml", Builtin().TOML()); err != nil || !reflect.DeepEqual(again, Builtin()) {
		t.Errorf("got %+v, %v", again, err)
	}
	for name, content := range map[string]string{
		"a.csv":  "Ours\nID;Weight\nbackups;0,1\nreview;0,2\nTotal;0,3\n",
		"a.json": `{"controls": {"backups": 0.1, "review": {"weight": 0.2}}}`,
		"a.toml": "[[control]]\nid = 'backups'\nweight = 0.1\n[[control]]\nid = 'review'\nweight = 0.2\n",
	} {
		if rubric, err := readRubric(name, content); err != nil || rubric.Max() != 0.6 {
			t.Errorf("%s: got %+v, %v", name, rubric, err)
		}
	}
	for content, want := range map[string]string{
		"id,weight\na,0\n": `row 2: "0" is no weight`, "id,weight\na,1\nA,2\n": "row 3: the control", "id,weight\na,1e999\n": "no weight",
		"id;weight\na;1,000\n": "no weight", "id,importance\na,1\n": "no column called weight",
		"max-level = 0\n": "out of range", "nme = 'a'\n": "did you mean name?", "name = 'a'\n": "lists no controls",
	} {
		if _, err := readRubric("a", content); !advice.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for name, content := range sameAssessment() {
		f.Add(name, content)
	}
	f.Fuzz(func(t *testing.T, name, content string) {
		if _, err := readRubric(name, content); err != nil && !advice.IsInput(err) {
			t.Errorf("as a rubric: %v", err)
		}
		reading, err := read(name, content)
		if err != nil {
			if !advice.IsInput(err) {
				t.Error(err)
			}
			return
		}
		for _, s := range Builtin().Score(reading.Assessments...).Subjects {
			if s.Score < 0 || s.Score > s.Max || s.Max > 60 {
				t.Errorf("got %+v", s)
			}
		}
	})
}
