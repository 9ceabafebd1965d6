package audit

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

// maxSecretFile is more than a brokered secret may have.
const maxSecretFile = 64 << 10

// SecretsIn returns the values of the NAME=VALUE entries whose names look secret.
func SecretsIn(environment []string) []string {
	var values []string
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); mask.CanMask(value) && mask.LooksSecret(name) {
			values = append(values, value)
		}
	}
	return values
}

// SecretsOf returns what to mask in text that has passed through no run: the values that a policy calls secret,
// and those of variables that look so. It lacks a value that only a command or a pipe can give.
func SecretsOf(p policy.Policy) []string {
	environment := slices.Concat(os.Environ(), p.Env)
	values := SecretsIn(environment)
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(p.Mask, name) {
			values = append(values, value)
		}
	}
	for _, secret := range p.Secrets {
		values = append(values, os.Getenv(cmp.Or(secret.Env, secret.Name)))
		if info, err := os.Stat(secret.File); err == nil && info.Mode().IsRegular() && info.Size() <= maxSecretFile {
			content, _ := os.ReadFile(secret.File) // a run reports one that cannot be read
			values = append(values, strings.TrimPrefix(string(content), "\ufeff"))
		}
	}
	return values
}
