package escape

import "testing"

func TestNoFormulaBeginsInACell(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a=1; b-c": "a=1; b-c", "'quoted'": "'quoted'",
		"=1+1": "'=1+1", " @a": "' @a", "＝1": "'＝1", "'=1": "''=1",
		"a;=1+1": "a;'=1+1", `a; "+1;-2`: `a;' "+1;'-2`, "a\t=1": "a\t'=1", "a\r\n=1": "a\r\n'=1",
	} {
		if got := Cell(text); got != want || FromCell(got) != text {
			t.Errorf("%q: got %q, which reads back as %q; want %q", text, got, FromCell(got), want)
		}
	}
}
