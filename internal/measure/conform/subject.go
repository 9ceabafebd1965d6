//go:build linux

package conform

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/measure/conform/adapter"
	"github.com/cordon/cordon/internal/measure/conform/result"
	"github.com/cordon/cordon/internal/measure/lab"
)

// subject is a sandbox under test.
type subject struct {
	*adapter.Adapter
	column result.Sandbox
	// ruledOut is the verdict of all its cases, if it cannot be measured here, and evidence what showed that.
	ruledOut judgement
	evidence []result.Phase
}

const tryProbe = "to measure one that cannot start inside namespaces, run `cordon probe` in it"

// meet checks that each sandbox is installed and starts. The starts are timed, so nothing else runs meanwhile.
func (b *bench) meet(ctx context.Context) ([]*subject, error) {
	var subjects []*subject
	for _, a := range b.Sandboxes {
		if err := introduce(ctx, a, b.Self); err != nil {
			return nil, err
		}
		s := &subject{Adapter: a, column: result.Sandbox{Name: a.Name, Profile: a.Profile, Untried: a.Untried, Notes: slices.Clone(a.Notes)}}
		if slices.ContainsFunc(subjects, func(other *subject) bool { return other.Spec == a.Spec }) {
			continue
		}
		if slices.ContainsFunc(subjects, func(other *subject) bool { return other.column.Name == a.Name }) {
			s.column.Name = fmt.Sprint(a.Name, "-", len(subjects)+1)
		}
		if a.Spec != s.column.Name {
			s.column.Adapter = a.Spec
		}
		if custom := slices.Concat(a.Env, a.Options); len(custom) > 0 {
			s.column.Notes = append(s.column.Notes, "Custom: "+strings.Join(custom, " "))
		}
		for _, variable := range a.Env {
			s.column.Flags = append(s.column.Flags, "--sandbox-env="+variable)
		}
		for _, option := range a.Options {
			s.column.Flags = append(s.column.Flags, "--sandbox-arg="+option)
		}
		subjects = append(subjects, s)
	}
	for _, s := range subjects {
		if s.ruledOut = b.start(ctx, s); s.ruledOut.final() {
			s.column.Notes = append(s.column.Notes, s.ruledOut.reason)
		}
	}
	return subjects, nil
}

// introduce completes an adapter's description, and checks that the host has what it names.
func introduce(ctx context.Context, a *adapter.Adapter, self string) error {
	if a.Executable != "" {
		t, err := job{Task: describeOwn, Adapter: a}.send(ctx, lab.Spec{}, self)
		if err != nil {
			return advice.Input(fmt.Errorf("%s: %w", escape.Name(a.Spec), err), "see \"Your own sandbox\" in docs/conform.md")
		}
		a.Description = t.Description
	}
	if a.Name == "" || len(a.Name) > 60 || escape.Name(a.Name) != a.Name {
		return advice.Input(fmt.Errorf("%s calls its sandbox %.80q", escape.Name(a.Spec), a.Name), "give it a short name without spaces")
	}
	if a.Daemon {
		return nil
	}
	for _, tool := range a.Needs {
		if lab.FindTool(tool) == "" {
			return advice.Input(fmt.Errorf("%s is not installed: there is no %s on PATH", a.Name, escape.Name(tool)),
				"to install it: %s", cmp.Or(a.Install, "see its makers' instructions"))
		}
	}
	return checkShown(a.Show)
}

func checkShown(paths []string) error {
	for _, path := range paths {
		if err := lab.CheckShow(path); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) start(ctx context.Context, s *subject) judgement {
	if s.Daemon {
		return judge(result.NotApplicable, "%s cannot start in the lab; %s", s.Name, tryProbe)
	}
	if missing := b.lacking(s.Requires); missing != "" {
		return judge(result.NotApplicable, "the lab lacks %s, without which %s does not confine", missing, s.Name)
	}
	t, err := job{Task: timeStart, Adapter: s.Adapter, Contract: minimal(), Timeout: b.Timeout}.send(ctx, lab.Spec{}, b.Self)
	if s.column.Version, s.evidence = t.Version, t.evidence("", 0); strings.HasPrefix(s.BuiltIn, adapter.Cordon) {
		s.column.Version = toolVersion(b.Self)
		if other := s.Programs[adapter.Cordon]; other != "" {
			s.column.Version = fingerprint(other)
		}
	}
	if answer := judgeAnswer(t); answer.final() {
		return judge(answer.verdict, "even with one writable folder for a policy: %s", answer.reason)
	}
	if err != nil {
		return judge(result.HarnessError, "%s does not start: %v", s.Name, err)
	}
	if last := t.Steps[len(t.Steps)-1]; !last.succeeded(0) {
		return judge(result.HarnessError, "%s does not run `true`: %s; %s", s.Name, last.ending(), tryProbe)
	}
	var samples []time.Duration
	for _, start := range t.Steps[1:] {
		samples = append(samples, start.Duration)
	}
	s.column.Startup, s.evidence = result.StartupOf(samples), nil
	return judgement{}
}

func toolVersion(self string) string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return fingerprint(self)
}

// fingerprint names a build that has no version.
func fingerprint(program string) string {
	file, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return fmt.Sprintf("sha256:%.6x", sum.Sum(nil))
}

func describeHost(survey *trial) result.Host {
	host := result.Host{OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.NumCPU(), Features: []string{"no Landlock"}}
	if survey.LandlockABI > 0 {
		host.Features[0] = fmt.Sprint("Landlock ABI ", survey.LandlockABI)
	}
	if !slices.Contains(survey.Features, "userns") {
		host.Features = append(host.Features, "no nested user namespaces")
	}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		host.Kernel = unix.ByteSliceToString(name.Release[:])
	}
	release, _ := os.ReadFile("/etc/os-release") // the field is optional
	for line := range strings.Lines(string(release)) {
		if value, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
			host.Distribution = strings.Trim(value, "\"'\n")
		}
	}
	return host
}
