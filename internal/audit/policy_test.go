package audit

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/mask"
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

func TestTheSecretsOfAPolicyIncludeThoseThatItSpellsOut(t *testing.T) {
	t.Parallel()
	p := policy.Policy{Env: []string{"PLAIN=named-value", "MY_TOKEN=likely-value", "OTHER=visible-canary"}, Mask: []string{"PLAIN"}}
	if got := mask.New(SecretsOf(p)...).String("named-value likely-value visible-canary"); got != "[masked] [masked] visible-canary" {
		t.Errorf("got %s", got)
	}
}
