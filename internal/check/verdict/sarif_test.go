package verdict

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSARIFKeepsQuotedCodeAsText(t *testing.T) {
	log, err := json.Marshal(SARIF([]Finding{{Rule: "r", File: "a:b c#.sh", Message: "${0} [see](https://example.test)", Fix: "f"}}, "1"))
	for _, want := range []string{`"${{0}} [see] (https://example.test). Fix: f"`, `"uri":"./a:b%20c%23.sh"`, `"startLine":1`} {
		if err != nil || !strings.Contains(string(log), want) {
			t.Errorf("want %s in %s: %v", want, log, err)
		}
	}
}
