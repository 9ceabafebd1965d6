package audit

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/policy"
)

func TestThePolicyKeepsNoPasswordThatTheMaskerWouldMiss(t *testing.T) {
	t.Parallel()
	p := policy.Policy{
		Env:    []string{"PGPASSWORD=hush", "DATABASE_URL=postgres://me:hush@db.test/a@b", "API_KEY", "LANG=C"},
		Checks: policy.Checks{SecondOpinions: []policy.SecondOpinion{{URL: "https://me:hush@model.test/v1"}}},
	}
	text := string(PolicyEvent(p).Policy)
	for _, want := range []string{`"PGPASSWORD=[masked]"`, `postgres://[masked]@db.test/a@b"`, `"API_KEY"`, `"LANG=C"`, "@model.test/v1"} {
		if !strings.Contains(text, want) || strings.Contains(text, "hush") {
			t.Errorf("want %s and no password in %s", want, text)
		}
	}
	if p.Env[0] != "PGPASSWORD=hush" {
		t.Error("the caller's policy was changed")
	}
}
