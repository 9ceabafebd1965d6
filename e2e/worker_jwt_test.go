//go:build linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"github.com/cordon/cordon/internal/testenv"
)

// natsIdentity is an operator, an account or a user, with its JWT.
type natsIdentity struct {
	keys        nkeys.KeyPair
	public, jwt string
}

// issueIdentity makes one that the issuer signs, or that signs itself if there is none. claims is the inside of a JSON object.
func issueIdentity(w *testenv.World, issuer *natsIdentity, kind nkeys.PrefixByte, claims string) *natsIdentity {
	keys, err := nkeys.CreatePair(kind)
	w.Check(err)
	made := &natsIdentity{keys: keys}
	made.public, err = keys.PublicKey()
	w.Check(err)
	if issuer == nil {
		issuer = made
	}
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." +
		encode(fmt.Appendf(nil, `{"iat":1,"iss":%q,"sub":%q,"nats":{"version":2,"type":%q,%s}}`, issuer.public, made.public, kind, claims))
	signature, err := issuer.keys.Sign([]byte(signed))
	w.Check(err)
	made.jwt = signed + "." + encode(signature)
	return made
}

func (i *natsIdentity) writeCreds(w *testenv.World, name string) (path, seed string) {
	raw, err := i.keys.Seed()
	w.Check(err)
	w.Write(name, fmt.Sprintf("-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n"+
		"-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n", i.jwt, raw))
	return w.Path(name), string(raw)
}

func TestAFleetWithJWTCredentials(t *testing.T) {
	const unlimited = `"subs":-1,"data":-1,"payload":-1`
	files := testenv.New(t)
	operator := issueIdentity(files, nil, nkeys.PrefixByteOperator, `"tags":[]`)
	system := issueIdentity(files, operator, nkeys.PrefixByteAccount, `"limits":{"conn":-1,`+unlimited+`}`)
	account := issueIdentity(files, operator, nkeys.PrefixByteAccount, `"limits":{"conn":-1,"disk_storage":-1,"streams":-1,"consumer":-1,`+unlimited+`}`)
	member, _ := issueIdentity(files, account, nkeys.PrefixByteUser, unlimited).writeCreds(files, "member.creds")
	unknown := issueIdentity(files, operator, nkeys.PrefixByteAccount, `"limits":{}`)
	stranger, seed := issueIdentity(files, unknown, nkeys.PrefixByteUser, unlimited).writeCreds(files, "stranger.creds")
	f := startFleet(t, fmt.Sprintf("operator: %q\nsystem_account: %s\nauthorization {timeout: 60}\nresolver: MEMORY\nresolver_preload {%[2]s: %[3]q, %[4]s: %[5]q}",
		operator.jwt, system.public, system.jwt, account.public, account.jwt))
	check := numberedJobs(f.w, 2)
	submit := func(flags ...string) testenv.Output {
		return f.w.Cordon(append(f.with("batch", "jobs.jsonl", "-o", "results.jsonl"), flags...)...)
	}

	submit().Exits(3).Says("--nats-creds")
	submit("--nats-creds", "absent.creds").Exits(2).Says("absent.creds")
	if out := submit("--nats-creds", stranger).Exits(3); strings.Contains(out.Stderr, seed) {
		t.Errorf("the seed is shown: %s", out)
	}
	f.worker("--nats-creds", member)
	submit("--nats-creds", member).OK()
	check("results.jsonl")
}
