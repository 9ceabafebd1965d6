package desk

import (
	"cmp"
	"os"

	"github.com/cordon/cordon"
)

// Secrets returns the values of the variables that a policy calls secret, for masking what is recorded outside a run.
func Secrets(p cordon.Policy) (values []string) {
	for _, name := range p.Mask {
		values = append(values, os.Getenv(name))
	}
	for _, secret := range p.Secrets {
		values = append(values, os.Getenv(cmp.Or(secret.Env, secret.Name)))
	}
	return values
}
