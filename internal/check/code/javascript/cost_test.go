package javascript

import (
	"fmt"
	"strings"
	"testing"
)

func doublingEnum(members int) string {
	text := `enum E {a0 = "x"`
	for i := range members {
		text += fmt.Sprintf(", a%d = a%d + a%[2]d", i+1, i)
	}
	return text + "}"
}

func TestCostlyCodeIsNotParsedInThisProcess(t *testing.T) {
	t.Parallel()
	const hide = "if (a) /`/; "
	for _, c := range []struct{ source, want string }{
		{strings.Repeat("a;", 40_000), "bytes"},
		{hide + strings.Repeat("[']',", 25_000), "bytes"},
		{hide + strings.Repeat("[']',", 5000), "operators"},
		{strings.Repeat("a=>", 1500) + "a", "arrow functions"},
		{"namespace " + strings.Repeat("N", 2000) + " {}", "one word"},
		{strings.Repeat("a<", 1000) + "a", "< signs"},
		{hide + strings.Repeat("a ? (b) : c => ", 60) + "d", "two ways"},
		{strings.Repeat("a ?/**/(b)\u00a0: T<c, d> => ", 60) + "d", "two ways"},
		{strings.Repeat("a?.5?.5:(b):c=>", 60) + "d", "two ways"},
		{"type A = a extends " + strings.Repeat("(infer U extends ", 40), "two ways"},
		{doublingEnum(40), "enums"},
		{"enum/**/E {a = 'x', b = `${a}${a}`}", "enums"},
		{"enum E {a = 'x', // }\u2028b = a + a\n}", "enums"},
		{"enum E {a = '" + strings.Repeat("x ", 1000) + "'}", "enums"},
	} {
		if cheap, rejection := weigh([]byte(c.source), true); cheap || rejection == nil || !strings.Contains(rejection.Message, c.want) {
			t.Errorf("%.40q: cheap %v, %v", c.source, cheap, rejection)
		}
	}
	honest := "// an enum of flags\nenum Flag { A = 1 << 0, /** both */ B = A | 2, C = 'c' }\n" +
		strings.Repeat("const f = (a?: T): z.infer<U> => a?.b ?? (c ? g(d) : e)\n", 4)
	if cheap, rejection := weigh([]byte(honest), true); !cheap {
		t.Errorf("honest code is not cheap: %v", rejection)
	}
}
