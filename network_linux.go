package cordon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/egress"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/sandbox"
)

// prepareNetwork sets up the way out, and the masking of the secrets that the run involves.
func (r *runner) prepareNetwork(ctx context.Context) (err error) {
	if err := r.makeDecoys(); err != nil {
		return err
	}
	if r.gateway, err = egress.New(egress.Options{Policy: r.policy, Context: ctx, Observer: r.observeNetwork(), Revoked: r.revoked}); err != nil {
		return err
	}
	needs := r.gateway.Needs()
	for _, socket := range needs.Listen {
		r.spec.Listen = append(r.spec.Listen, sandbox.Socket(socket))
	}
	for _, file := range needs.Files {
		r.spec.View.Files[file.Path] = string(file.Content)
	}
	r.spec.Serve = r.gateway.Serve

	if err := r.hideSecretFiles(); err != nil {
		return err
	}

	r.recording.secrets = append(r.gateway.Secrets(), r.valuesToMask()...)
	if r.masker = mask.New(r.recording.secrets...); !r.masker.Empty() {
		r.spec.FilterOutput = r.masker.Writer
	}
	r.spec.Env = lastOfEach(needs.AddTo(r.spec.Env))
	if err := r.plantDecoys(); err != nil {
		return err
	}
	return r.checkSecretsStayOutside()
}

// hideSecretFiles covers the files that secrets come from, which may lie in a folder that the run is shown.
func (r *runner) hideSecretFiles() error {
	for _, secret := range r.policy.Secrets {
		if secret.File == "" {
			continue
		}
		file, err := filepath.Abs(secret.File)
		if err == nil {
			file, err = filepath.EvalSymlinks(file)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // an optional one, or a pipe
		case err != nil:
			return fmt.Errorf("hide the file of secret %s: %w", secret.Name, err)
		case slices.Contains(r.spec.View.ReadOnly, file):
			return advice.Input(fmt.Errorf("%s holds a secret's real value, but would be shown", escape.Name(file)), "leave it out of --read")
		default:
			r.spec.View.Hidden = append(r.spec.View.Hidden, file)
		}
	}
	return nil
}

// valuesToMask returns the values that --mask names, and those of passed variables that look secret.
func (r *runner) valuesToMask() []string {
	var values []string
	passed := map[string]string{}
	for _, variable := range r.spec.Env {
		name, value, _ := strings.Cut(variable, "=")
		if passed[name] = value; mask.LooksSecret(name) {
			values = append(values, value)
		}
	}
	for _, name := range r.policy.Mask {
		both := []string{os.Getenv(name), passed[name]}
		if values = append(values, both...); !slices.ContainsFunc(both, mask.CanMask) {
			r.note("--mask %s masks nothing: it is unset, or shorter than %d bytes", escape.Name(name), mask.MinLength)
		}
	}
	return values
}

// checkSecretsStayOutside catches a brokered value that the caller is about to hand in after all.
func (r *runner) checkSecretsStayOutside() error {
	brokered := mask.New(r.gateway.Secrets()...)
	holdsOne := func(text string) bool { return brokered.String(text) != text }
	if slices.ContainsFunc(r.spec.Args, holdsOne) {
		return advice.Input(errors.New("the command line holds a secret's real value"),
			`let a shell inside expand the variable, as in sh -c 'program "$NAME"'`)
	}
	if i := slices.IndexFunc(r.spec.Env, holdsOne); i >= 0 {
		name, _, _ := strings.Cut(r.spec.Env[i], "=")
		return advice.Input(fmt.Errorf("the variable %s holds a secret's real value", escape.Name(name)),
			"make it a --secret too, or leave it out of --env")
	}
	for path, content := range r.policy.Files {
		if holdsOne(content) {
			return advice.Input(fmt.Errorf("the policy's file %s holds a secret's real value", escape.Name(path)),
				"have the program take the stand-in from its variable")
		}
	}
	return nil
}

func (r *runner) finishNetwork() error {
	err := r.gateway.Close()
	r.recordDenials() // the limits, which must not wait for a large stage to be sealed
	for _, denial := range r.gateway.Denials() {
		denial.Target, denial.Hint = r.masker.StringLower(denial.Target), r.masker.StringLower(denial.Hint)
		r.result.Denials = append(r.result.Denials, Denial(denial))
		r.markRecorded(Denial(denial))
	}
	for _, note := range r.recording.notes {
		r.note("%s", note.line)
	}
	r.gateway = nil
	return err
}
