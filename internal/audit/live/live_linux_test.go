package live

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/audit"
	"github.com/cordon/cordon/internal/proctree"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func enter(t *testing.T, dir, id, label string) *Entry {
	t.Helper()
	entry, err := Register(dir, Info{ID: id, Label: label, Started: time.Now()})
	must(t, err)
	t.Cleanup(entry.Close)
	return entry
}

// child starts a process, and returns it with a way to end it that tells whether SIGKILL came first.
func child(t *testing.T) (p process, wasKilled func() bool) {
	command := exec.Command("sleep", "200")
	must(t, command.Start())
	wasKilled = sync.OnceValue(func() bool {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
		return command.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	})
	t.Cleanup(func() { wasKilled() })
	status, shown := proctree.StatusOf(command.Process.Pid)
	if !shown {
		t.Fatal("the child has no status")
	}
	return process{PID: command.Process.Pid, Born: status.Born}, wasKilled
}

func TestOnlyTheRunsOwnProcessIsSignalled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		host           string
		cordon         int
		earlier        uint64
		locked, killed bool
		fates          []string
	}{
		"the control":                   {thisHost(), os.Getpid(), 0, true, true, []string{Gone}},
		"the pid was given out again":   {thisHost(), os.Getpid(), 1, true, false, []string{Gone}},
		"another's child":               {thisHost(), os.Getppid(), 0, true, false, []string{Unconfirmed}},
		"another boot or container":     {"elsewhere", os.Getpid(), 0, true, false, []string{Unconfirmed}},
		"the run's Cordon is long dead": {thisHost(), os.Getpid(), 0, false, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			p, wasKilled := child(t)
			p.Born -= c.earlier
			must(t, os.Mkdir(registry(dir), 0o700))
			file, err := openRunFile(filepath.Join(registry(dir), "a"), syscall.O_CREAT)
			must(t, err)
			defer file.close()
			if c.locked {
				must(t, file.lock())
			}
			_, err = file.append(fmt.Appendf(nil, `{"version":1,"host":%q,"cordon":%d,"run":{"id":"a"}}`+"\n%s", c.host, c.cordon, sandboxLine(p, "/", nil)))
			must(t, err)

			report, err := Kill(t.Context(), dir, Selection{All: true}, Order{})
			must(t, err)
			var fates []string
			for _, run := range report.Runs {
				fates = append(fates, run.Fate)
			}
			if killed := wasKilled(); killed != c.killed || !slices.Equal(fates, c.fates) {
				t.Errorf("killed = %v, report %+v", killed, report)
			}
			if left, _ := os.ReadDir(registry(dir)); (len(left) == 1) != c.locked {
				t.Errorf("the registry holds %v", left)
			}
		})
	}
}

// Whichever comes first, the killer and the run must agree on it: else changes land that were said not to.
func TestKillAndSettleAgree(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 100 {
		entry := enter(t, dir, fmt.Sprint("run", i), "")
		var order *Order
		var both sync.WaitGroup
		switch settle := func() { order = entry.Settle() }; i {
		case 0:
			settle()
		case 1:
		default:
			both.Go(func() { time.Sleep(time.Duration(i) * 2 * time.Microsecond); settle() })
		}
		report, err := Kill(t.Context(), dir, Selection{All: true}, Order{Reason: "why"})
		must(t, err)
		if both.Wait(); i == 1 {
			order = entry.Settle()
		}
		gone := report.Count(Gone) == 1
		if gone != (order != nil) || gone != (entry.Killed() != nil) || gone && order.Reason != "why" || i < 2 && gone != (i == 1) {
			t.Fatalf("round %d: the killer says %+v, and the run %v", i, report, order)
		}
		entry.Close()
	}
}

func TestNoRunSlipsThroughAHalt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for round := range 20 {
		entries := make([][]*Entry, 4)
		var all sync.WaitGroup
		for i := range entries {
			all.Go(func() {
				for n := range 25 {
					entry, err := Register(dir, Info{ID: fmt.Sprint(round, "-", i, "-", n)})
					if err == nil {
						entries[i] = append(entries[i], entry)
					} else if !errors.Is(err, ErrHalted) {
						t.Error(err)
					}
				}
			})
		}
		time.Sleep(time.Duration(round) * 50 * time.Microsecond)
		_, err := Halt(t.Context(), dir, Order{})
		must(t, err)
		all.Wait()
		for _, entry := range slices.Concat(entries...) {
			if order := entry.Killed(); order == nil || !order.Halt {
				t.Errorf("%s was admitted, and has the order %v", entry.path, order)
			}
			entry.Close()
		}
		_, err = Resume(dir, Order{})
		must(t, err)
	}
	enter(t, dir, "afterwards", "")
}

func TestAFleetCannotLiftALocalHalt(t *testing.T) {
	t.Parallel()
	for _, orders := range [][]Order{{{}}, {{}, {Fleet: true}}, {{Fleet: true}, {}}, {{Fleet: true}}} {
		dir := t.TempDir()
		for _, order := range orders {
			_, err := Halt(t.Context(), dir, order)
			must(t, err)
		}
		lifted, err := Resume(dir, Order{Fleet: true})
		must(t, err)
		if halt, _ := Halted(dir); (halt != nil) != slices.Contains(orders, Order{}) || (lifted == nil) != (halt != nil) {
			t.Errorf("after %+v: halt %v, lifted %v", orders, halt, lifted)
		}
	}
}

func TestAnUnreadableHaltStillHolds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.WriteFile(haltFile(dir), nil, 0o600))
	if _, err := Register(dir, Info{ID: "a"}); !errors.Is(err, ErrHalted) {
		t.Errorf("got %v", err)
	}
}

func TestAMistakeSparesNoOtherRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	one, two, three := enter(t, dir, "2031-aa11", ""), enter(t, dir, "2031-bb22", "night"), enter(t, dir, "2031-cc33", "day")
	if report, err := Kill(t.Context(), dir, Selection{IDs: []string{"2031"}, Labels: []string{""}}, Order{}); !advice.IsInput(err) || len(report.Runs) > 0 {
		t.Errorf("an id that fits all: %+v, %v", report, err)
	}
	must(t, os.WriteFile(filepath.Join(registry(dir), "junk"), []byte("\x00{"), 0o600))
	_, err := Kill(t.Context(), dir, Selection{IDs: []string{"nosuch", "a11"}, Labels: []string{"night"}}, Order{})
	if !errors.Is(err, ErrNoSuchRun) || one.Killed() == nil || two.Killed() == nil || three.Killed() != nil {
		t.Errorf("got %v, and the orders %v, %v, %v", err, one.Killed(), two.Killed(), three.Killed())
	}
}

// A sweep removes what dead runs left, empty files too, and must never take a run that is just entering.
func TestASweepHidesNoLiveRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	enter(t, dir, "first", "")
	must(t, os.WriteFile(filepath.Join(registry(dir), "empty"), nil, 0o600))
	must(t, os.WriteFile(filepath.Join(registry(dir), "dead"), firstLine(Info{ID: "dead"}), 0o600))
	Sweep(dir, "")
	if left, _ := os.ReadDir(registry(dir)); len(left) != 1 {
		t.Fatalf("left %v", left)
	}

	var done atomic.Bool
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer done.Store(true)
	sweeping.Go(func() {
		for !done.Load() {
			_, _ = scan(dir)
		}
	})
	for i := range 500 {
		entry := enter(t, dir, fmt.Sprint(i), "")
		if runs, err := List(dir); len(runs) != 2 {
			t.Fatalf("round %d: %+v, %v", i, runs, err)
		}
		entry.Close()
	}
}

func FuzzOwnLinesReadBack(f *testing.F) {
	f.Add("night", "/work/\"a\\b\"\n", "é\x7f\x01}\n{\"settled\":true}")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, label, workspace, arg string) {
		entry := enter(t, dir, "a", clip(label, 64))
		must(t, entry.Announce(os.Getpid(), false, workspace, []string{"sh", arg}))
		runs, err := List(dir)
		must(t, err)
		if len(runs) != 1 || runs[0].State != Running || entry.Killed() != nil {
			t.Fatalf("got %+v", runs)
		}
		if len(arg) < MaxCommand/2 && runs[0].Command[1] != string([]rune(arg)) {
			t.Errorf("got %q", runs[0].Command)
		}
	})
}

// BenchmarkRegistry is all that the registry adds to a run.
func BenchmarkRegistry(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		entry, err := Register(dir, Info{ID: "a", Started: time.Now()})
		must(b, err)
		must(b, entry.Announce(os.Getpid(), false, "/work", []string{"true"}))
		if entry.Killed() != nil || entry.Settle() != nil {
			b.Fatal("killed")
		}
		entry.Close()
	}
}

func TestTheRecordOfALargeKillHasEveryRun(t *testing.T) {
	t.Parallel()
	dir, order := t.TempDir(), Order{Reason: strings.Repeat("r", MaxReason)}
	var report Report
	for i := range 1100 {
		report.Runs = append(report.Runs, Fate{ID: fmt.Sprintf("20240102-030405-%08x", i), Fate: Gone})
	}
	last := report.Runs[len(report.Runs)-1].ID
	run, err := audit.In(dir).Create(last, audit.Options{})
	must(t, err)
	_, err = run.Seal()
	must(t, err)
	if must(t, record(dir, order, report)); !Dropped(dir, last) {
		t.Error("the writes of the last run would be recovered")
	}
}
