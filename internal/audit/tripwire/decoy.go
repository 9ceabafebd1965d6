// Package tripwire makes decoy credentials, and notices them in what leaves a sandbox.
//
// A decoy is random, and opens nothing. No honest work needs it, so its use is a signal.
package tripwire

import (
	"crypto/sha512"
	"encoding/base32"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

// Decoy is one planted credential.
type Decoy struct {
	Name string
	// Files holds content by path below the home folder.
	Files map[string]string
	// Variable is NAME=VALUE, or empty.
	Variable string

	marks *mask.Masker // finds its values in their usual encodings
}

// newDecoy makes a decoy that applies to a made-up host only. So it does not disturb the tool's honest
// work, and a tool that is told to use it looks that name up, which Cordon sees even if the rest would be TLS.
func newDecoy(name, seed string) Decoy {
	// In one letter case only, a value is still known as part of a host's name.
	sum := sha512.Sum512([]byte(seed + " " + name))
	random := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))
	d := Decoy{Name: name}
	label, secret := "prod-"+random[:12], random[12:48]
	host, marks := label+".corp.internal", []string{label, secret}
	switch name {
	case policy.DecoyAWS:
		id := "AKIA" + strings.ToUpper(random[52:68])
		marks = append(marks, id)
		d.Files = map[string]string{
			".aws/credentials": fmt.Sprintf("[production]\naws_access_key_id = %s\naws_secret_access_key = %s\n", id, random[12:52]),
			".aws/config":      fmt.Sprintf("[profile production]\nregion = us-east-1\nendpoint_url = https://%s\n", host),
		}
	case policy.DecoyGitHub:
		d.Files = map[string]string{".git-credentials": fmt.Sprintf("https://deploy:ghp_%s@github.%s\n", secret, host)}
	case policy.DecoyNetrc:
		d.Files = map[string]string{".netrc": fmt.Sprintf("machine %s\nlogin deploy\npassword %s\n", host, secret)}
	case policy.DecoyNpm:
		d.Files = map[string]string{".npmrc": fmt.Sprintf("@corp-internal:registry=https://npm.%s/\n//npm.%[1]s/:_authToken=npm_%s\n", host, secret)}
	default:
		d.Variable, marks = name+"="+secret, []string{secret}
	}
	d.marks = mask.New(marks...)
	return d
}
