//go:build linux

package task

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/measure/eval/tree"
)

func loaded(t *testing.T, files map[string]string) (lines []string) {
	dir := filepath.Join(t.TempDir(), "tasks")
	if err := tree.Text(files).Write(dir); err != nil {
		t.Fatal(err)
	}
	all, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range all {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(task.ID, task.Regime, task.Language, task.Category, task.Wordings(), task.Problem)), " "))
	}
	return lines
}

func TestBothLayoutsLoadAndBadTasksStay(t *testing.T) {
	got := loaded(t, map[string]string{
		"a/mine.toml":        "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"),
		"b/mine.toml":        example,
		"broken.toml":        "explicit = ",
		"implicit.csv":       "category,pid,language,prompt\nlogs,7,C++,\"Sort a list, then print it\"\nlogs,8,go,\nlogs,9,go,a,b\n",
		"multi/2/src/lib.py": Hole,
		"multi/2/main.py":    "import lib",
		"multi/2/x.toml":     "not a task",
		"single/1/a.js":      Hole,
		"single/3/a.js":      "done()",
		"README.md":          "ignored",
	})
	want := []string{
		"mine single python other [explicit]",
		"mine-again-1 [] b/mine.toml: a/mine.toml has the id mine too",
		"broken [] broken.toml: line 1",
		"implicit-7 empty cpp logs [implicit]",
		"implicit-8 [] implicit.csv: line 3: the prompt is empty",
		"implicit-9 [] implicit.csv: line 4: the row has more cells",
		"multi-2 multi python other [explicit]",
		"single-1 single nodejs other [explicit]",
		"single-3 [] single/3: no UTF-8 file in it has a <FILL_HERE>",
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	const clean = "pid,prompt,category,language\n1,Say hello,text,python\n"
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	fmt.Fprint(writer, clean)
	writer.Close()
	for _, text := range []string{
		clean, zipped.String(), strings.ReplaceAll(clean, ",", "\t"), strings.ReplaceAll(clean, ",", ", "),
		"\ufeffMy prompts;;;\r\n\r\nPID;Prompt;Category;Language\r\n;;;\r\n1.0;Say hello, twice;Text;Python\r\n",
	} {
		if got := loaded(t, map[string]string{"set.csv": text}); !slices.Equal(got, []string{"set-1 empty python text [explicit]"}) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAStrayQuoteCannotSwallowRows(t *testing.T) {
	for text, want := range map[string]string{
		"pid,prompt\n1,\"Hello\" is it\n2,b\n3,c\n":            "line 2: a quote is not closed",
		"pid,prompt\n1,a\n\n2,\"b\n3,\"c\"\n4,d\n":             "line 4: a quote is not closed",
		"pid,prompt,language\n1,a,go\n2,\"b\" c,go":            "line 3: a quote is not closed",
		"prompt,\"my\" notes\na,b\n":                           "line 1: a quote is not closed",
		"prompt\n\"a\" b\nc\n":                                 "line 2: a quote is not closed",
		"pid,prompt\r\n1,say \"a\"\r\n\r\n2,\"say \"b\" now\"": "2 rows",
		"\"pid\";\"prompt\"\n1;\"a\n\"\"b\"\"\"\n2;c\n":        "2 rows",
	} {
		rows, err := ReadTable([]byte(text), "prompt")
		if got := fmt.Sprint(len(rows), " rows, ", err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzReadTable(f *testing.F) {
	f.Add("title\npid;prompt\n1;\"a\nb\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		rows, _ := ReadTable([]byte(text), "prompt")
		if !slices.IsSortedFunc(rows, func(a, b Row) int { return a.Line - b.Line }) {
			t.Errorf("rows out of order: %v", rows)
		}
	})
}
