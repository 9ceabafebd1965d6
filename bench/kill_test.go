//go:build linux

package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/audit/alert"
	"github.com/cordon/cordon/internal/testenv"
)

// startReady starts a run, and returns once its script has printed a line.
func startReady(w *testenv.World, script string) *exec.Cmd {
	run := w.Command(testenv.Binary, "run", "--", "sh", "-c", script+"; echo; exec sleep 200")
	stdout, err := run.StdoutPipe()
	w.Check(err)
	w.Check(run.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	w.Check(err)
	return run
}

func reportSpread(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
}

// BenchmarkKill times the whole command, from its start until it has confirmed that every process is gone.
func BenchmarkKill(b *testing.B) {
	testenv.Need(b, "setsid")
	for _, count := range []int{1, 100} {
		b.Run(fmt.Sprint(count, "-runs"), func(b *testing.B) {
			w := testenv.New(b)
			var times []time.Duration
			for b.Loop() {
				var runs []*exec.Cmd
				for range count {
					runs = append(runs, startReady(w, `trap '' TERM INT HUP; echo half > done; sleep 200 & (setsid sleep 200 &)`))
				}
				began := time.Now()
				w.Cordon("kill", "--all").OK().Says(fmt.Sprint("killed ", count))
				times = append(times, time.Since(began))
				for _, run := range runs {
					_ = run.Wait() // it was killed
				}
			}
			reportSpread(b, times)
		})
	}
}

// BenchmarkAlertDelay times a tripwire's alert, from the signal to a loopback receiver, while the run goes on.
func BenchmarkAlertDelay(b *testing.B) {
	w, delays := testenv.New(b), make(chan time.Duration, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice alert.Notice
		if json.NewDecoder(r.Body).Decode(&notice) == nil {
			delays <- time.Since(notice.Time)
		}
	}))
	defer receiver.Close()
	w.Write(w.Home+"/.config/cordon/policy.toml", fmt.Sprintf("tripwire = ['DECOY']\nalert = [{ webhook = %q }]", receiver.URL))
	var times []time.Duration
	for b.Loop() {
		run := startReady(w, `/bin/true "$DECOY"`)
		times = append(times, <-delays)
		w.Cordon("kill", "--all").OK()
		_ = run.Wait() // it was killed
	}
	reportSpread(b, times)
}
