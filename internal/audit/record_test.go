//go:build linux

package audit

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/mask"
	"github.com/cordon/cordon/internal/policy"
)

const (
	someRun  = "20240102-030405-0000000a"
	dummyKey = "sk-dummy-4f9Qz7Lm2Xw8Rt5Vb1Nc6Hd3Jk0Pa"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t testing.TB, log *Log, id string, o Options) *Writer {
	t.Helper()
	w := must(log.Create(id, o))
	check(t, w.Begin(mask.New(dummyKey), Event{Kind: KindStart, Args: []string{"true"}}))
	return w
}

func eventsOf(t testing.TB, log *Log, kind Kind) (all []Event) {
	t.Helper()
	for e, err := range log.Events(someRun) {
		if check(t, err); e.Kind == kind {
			all = append(all, e)
		}
	}
	return all
}

func sample(t testing.TB, log *Log, id string) (content []byte, head string) {
	w := begin(t, log, id, Options{})
	w.Add(Event{Kind: KindExec, Target: "/bin/ls", Args: []string{"ls", `,"hash":"`}}, Event{Kind: KindDenial, Target: "é.test"})
	head = must(w.Seal(Event{Kind: KindEnd}))
	return must(os.ReadFile(log.Path(id))), head
}

func TestEveryTamperingIsFound(t *testing.T) {
	t.Parallel()
	log := In(t.TempDir())
	whole, head := sample(t, log, someRun)
	if v := must(log.Verify(someRun)); v.State != Sealed || v.Head != head || v.Events != 5 {
		t.Fatalf("control: %+v", v)
	}
	want := func(what string, content []byte) {
		t.Helper()
		check(t, os.WriteFile(log.Path(someRun), content, 0o600))
		if v := must(log.Verify(someRun)); v.State != Broken {
			t.Fatalf("%s: %+v", what, v)
		}
	}
	for i := range whole {
		changed := bytes.Clone(whole)
		changed[i] ^= 1 << (i % 8)
		for _, content := range [][]byte{changed, whole[:i]} {
			if v := must(Check(bytes.NewReader(content))).Against(head); v.State != Broken {
				t.Fatalf("changing byte %d, or cutting off there: %+v", i, v)
			}
			if i%20 == 0 {
				want(fmt.Sprint("changing or cutting off at byte ", i), content)
			}
		}
	}
	lines := slices.Collect(bytes.Lines(whole))
	for i := range lines {
		want(fmt.Sprint("removing line ", i), bytes.Join(slices.Delete(slices.Clone(lines), i, i+1), nil))
		want(fmt.Sprint("repeating line ", i), bytes.Join(slices.Insert(slices.Clone(lines), i, lines[i]), nil))
		for j := range i {
			swapped := slices.Clone(lines)
			swapped[i], swapped[j] = swapped[j], swapped[i]
			want(fmt.Sprint("swapping lines ", i, j), bytes.Join(swapped, nil))
		}
	}
	want("adding a byte", append(bytes.Clone(whole), '{'))
	other, _ := sample(t, log, "20240102-030405-0000000b")
	want("another run's record", other)
	forged, _ := sample(t, In(t.TempDir()), someRun)
	want("a whole new chain", forged)
	if v := must(Check(bytes.NewReader(forged))); v.State != Sealed || v.Against(head).State != Broken {
		t.Errorf("a new chain is sound by itself, and only a kept head shows it: %+v", v)
	}

	check(t, os.Remove(log.Path(someRun)))
	var states []State
	for v, err := range log.VerifyAll() {
		states = append(states, must(v, err).State)
	}
	if !slices.Equal(states, []State{Broken, Sealed}) {
		t.Errorf("with the first file deleted: %v", states)
	}
}

func TestACrashAtAnyByteIsUnsealed(t *testing.T) {
	t.Parallel()
	whole, _ := sample(t, In(t.TempDir()), someRun)
	log := In(t.TempDir())
	w := begin(t, log, someRun, Options{})
	if v := must(log.Verify(someRun)); v.State != Running {
		t.Errorf("while it is open: %+v", v)
	}
	w.file.Close()
	check(t, os.WriteFile(log.Path(someRun), whole, 0o600))
	for i := len(whole) - 1; i >= 0; i-- {
		check(t, os.Truncate(log.Path(someRun), int64(i)))
		if v := must(log.Verify(someRun)); v.State != Unsealed {
			t.Fatalf("after %d bytes: %+v", i, v)
		}
	}
}

func FuzzCheck(f *testing.F) {
	whole, head := sample(f, In(f.TempDir()), someRun)
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	f.Fuzz(func(t *testing.T, content []byte) {
		if v, _ := Check(bytes.NewReader(content)); v.Against(head).State != Broken && !bytes.Equal(content, whole) {
			t.Errorf("other content passed for the same head: %+v", v)
		}
	})
}

func TestAFloodPushesOutNothingElse(t *testing.T) {
	t.Parallel()
	const limit, flood = 1 << 20, 1500
	log := In(t.TempDir())
	w := begin(t, log, someRun, Options{Limit: limit})
	var mu sync.Mutex
	heard := map[Kind]int{}
	w.Subscribe(func(e Event) {
		mu.Lock()
		defer mu.Unlock()
		heard[e.Kind]++
	})
	var floods sync.WaitGroup
	for _, kind := range []Kind{KindExec, KindNetwork, KindSecret, KindStaged, KindHeld, KindStream, KindExchange, KindTraffic, KindDenial} {
		floods.Go(func() {
			for i := range flood {
				w.Add(Event{Kind: kind, Rule: "flooded", Target: fmt.Sprint(i, strings.Repeat("x", 200))})
			}
		})
	}
	floods.Wait()
	for range flood {
		w.Add(Event{Kind: KindDenial, Rule: "repeated", Target: "same"})
	}
	w.Add(Event{Kind: KindDenial, Rule: "repeated", Target: "new"}, Event{Kind: KindDenial, Rule: "other", Target: "new"}, Event{Kind: KindLimit})
	must(w.Seal(Event{Kind: KindEnd}))

	denials := eventsOf(t, log, KindDenial)
	if last := denials[len(denials)-2:]; last[0].Target != "new" || last[1].Target != "new" {
		t.Errorf("the last denials are %+v", last)
	}
	if v := must(log.Verify(someRun)); v.State != Sealed || !v.Gaps || len(eventsOf(t, log, KindLimit)) != 1 {
		t.Errorf("%+v", v)
	}
	if size := must(os.Stat(log.Path(someRun))).Size(); size > limit || size < limit/2 {
		t.Errorf("the record has %d bytes", size)
	}
	left := map[string]int{}
	for _, gap := range eventsOf(t, log, KindGap) {
		left[gap.Class] += gap.Count
	}
	for kind, sent := range map[Kind]int{KindExec: flood, KindStream: flood, KindDenial: 2*flood + 2} {
		if kept := len(eventsOf(t, log, kind)); kept+left[string(kind)] != sent {
			t.Errorf("%s: %d kept and %d counted in gaps, of %d", kind, kept, left[string(kind)], sent)
		}
	}
	if heard[KindDenial] != 2*flood+2 || heard[KindStream] != 0 {
		t.Errorf("the subscriber heard %v", heard)
	}
}

func TestSecretsAreMaskedBeforeAnythingIsCut(t *testing.T) {
	t.Parallel()
	log := In(t.TempDir())
	w := must(log.Create(someRun, Options{}))
	w.Add(Event{Kind: KindOverride, Detail: "before the masker was known: " + dummyKey})
	check(t, w.Begin(mask.New(dummyKey), PolicyEvent(policy.Policy{
		Env:    []string{"A=" + dummyKey},
		Alerts: []policy.Alert{{Name: "page", Webhook: "https://hooks.test/sk-dummy-path", Headers: []string{"X: sk-dummy"}, Command: []string{"sk-dummy"}}},
	})))
	w.Add(Event{Kind: KindDenial, Target: strings.ToLower(dummyKey) + ".test", Hint: strings.Repeat("x", maxField-20) + dummyKey},
		Event{Kind: KindExec, Args: []string{strings.Repeat("y", 2*maxArgs), "--key=" + dummyKey, "\xff\xfe"}})
	stream := w.Transcript(Event{Kind: KindStream})
	for _, c := range []byte("\xff" + dummyKey + " " + base64.StdEncoding.EncodeToString([]byte(dummyKey))) {
		must(stream.Write([]byte{c}))
	}
	must(w.Seal())
	if text := string(must(os.ReadFile(log.Path(someRun)))); strings.Contains(text, "sk-dummy") || !strings.Contains(text, `"https://hooks.test/[masked]"`) {
		t.Errorf("%.3000s", text)
	}
	if got := rebuilt(t, log, KindStream); strings.Count(got, mask.Marker) != 2 || len(got) > 30 {
		t.Errorf("the stream reads %q", got)
	}
	if e := eventsOf(t, log, KindExec)[0]; e.Cut == 0 || !slices.Equal(e.Args[1:], []string{"--key=[masked]", `\xff\xfe`}) {
		t.Errorf("after a long argument: %q, cut %d", e.Args[1:], e.Cut)
	}
}

// rebuilt puts a transcript together as docs/log.md says.
func rebuilt(t *testing.T, log *Log, kind Kind) string {
	var all strings.Builder
	pieces := map[int]string{}
	for _, e := range eventsOf(t, log, kind) {
		pieces[e.Seq] = e.Text + string(e.Data)
		all.WriteString(pieces[e.Seq])
		for _, seq := range e.Same {
			all.WriteString(pieces[seq])
		}
	}
	return all.String()
}

func TestAGrowingConversationIsWholeButStoredOnce(t *testing.T) {
	t.Parallel()
	log := In(t.TempDir())
	w := begin(t, log, someRun, Options{})
	random := rand.New(rand.NewPCG(1, 2))
	var conversation, sent strings.Builder
	for turn := range 60 {
		for range 800 {
			fmt.Fprint(&conversation, []string{"the", "naïve", "世界", "🙂"}[random.IntN(4)], random.IntN(1000), " ")
		}
		request := w.Transcript(Event{Kind: KindExchange, From: FromInside, Conn: turn + 1})
		text := fmt.Sprintf("turn %d: %s end", turn*turn, &conversation)
		for piece := range slices.Chunk([]byte(text), 1+random.IntN(40_000)) {
			must(request.Write(piece))
		}
		check(t, request.Close())
		sent.WriteString(text)
	}
	must(w.Seal())
	if rebuilt(t, log, KindExchange) != sent.String() {
		t.Error("the transcript is not what was sent")
	}
	if slices.ContainsFunc(eventsOf(t, log, KindExchange), func(e Event) bool { return e.Data != nil }) {
		t.Error("a character was split")
	}
	size := must(os.Stat(log.Path(someRun))).Size()
	if t.Logf("%d bytes take %d", sent.Len(), size); size > int64(sent.Len()/3) {
		t.Error("repeats were stored again")
	}
}

func TestAFailedWriteIsToldOnceAndNeverSealed(t *testing.T) {
	t.Parallel()
	log, failures := In(t.TempDir()), 0
	w := begin(t, log, someRun, Options{Failed: func(error) { failures++ }})
	w.file.Close()
	w.file = must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	w.Add(Event{Kind: KindExec})
	w.Add(Event{Kind: KindExec})
	if head, err := w.Seal(); failures != 1 || head != "" || err == nil || must(log.Verify(someRun)).State != Unsealed {
		t.Errorf("%d failures, head %q, error %v", failures, head, err)
	}
}

func TestRecordsKeepToTheTotalByThemselves(t *testing.T) {
	const total = 40 * block
	t.Setenv(TotalVariable, fmt.Sprintf("%dB", total))
	log := In(t.TempDir())
	live := begin(t, log, "20240101-000000-00000000", Options{})
	var last string
	for i := range 200 {
		last = fmt.Sprintf("20240102-%02d0000-%08x", i/20, i)
		must(begin(t, log, last, Options{}).Seal())
		if ids := must(log.IDs("")); len(ids) > total/block+1 || ids[len(ids)-1] != last {
			t.Fatalf("after %d records, %d are left", i+1, len(ids))
		}
	}
	if hours := must(log.hours()); len(hours) > 4 || !log.Live(live.id) {
		t.Errorf("the folders are %v", hours)
	}
	for v, err := range log.VerifyAll() {
		if must(v, err).State == Broken {
			t.Errorf("pruning reads as tampering: %+v", v)
		}
	}
	everything := Pruning{Before: time.Now().Add(time.Hour), DryRun: true}
	counted := must(log.Prune(everything))
	everything.DryRun = false
	if removed := must(log.Prune(everything)); removed != counted || !slices.Equal(must(log.IDs("")), []string{live.id}) {
		t.Errorf("counted %+v, removed %+v", counted, removed)
	}
}

func TestAmongManyRecordsOnlyTheOldestAreTouched(t *testing.T) {
	t.Parallel()
	log := In(t.TempDir())
	var ids []string
	for i := range 20 {
		ids = append(ids, fmt.Sprintf("20240102-%02d0000-%08x", i/4, i))
		must(begin(t, log, ids[i], Options{}).Seal())
	}
	tally := must(log.openTally())
	defer tally.Close()
	check(t, log.makeRoom(tally, 20*block, 12*block, 5))
	if left := must(log.IDs("")); !slices.Equal(left, ids[11:]) || must(tally.Stat()).Size() != 9 || len(must(log.hours())) != 3 {
		t.Errorf("left %v, with a tally of %d", left, must(tally.Stat()).Size())
	}
}

func TestFindTakesNoPath(t *testing.T) {
	t.Parallel()
	log := In(t.TempDir())
	sample(t, log, "20240102-030405-0000000b")
	sample(t, log, someRun) // later, though its id sorts first
	check(t, log.Note(Act{}, Event{Kind: KindHalt}))
	for name, want := range map[string]string{
		"last": someRun, "0000000a": someRun, someRun: someRun, "20240102": "", "": "", "../../x": "", someRun + "/../" + someRun: "",
	} {
		if got, err := log.Find(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: %q, %v", name, got, err)
		}
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	t.Parallel()
	zeros := must(os.Open("/dev/zero"))
	defer zeros.Close()
	if v, err := Check(zeros); v.State != Broken || errors.Is(err, io.EOF) {
		t.Errorf("%+v, %v", v, err)
	}
}

// BenchmarkRecord is what the record adds to a short run.
func BenchmarkRecord(b *testing.B) {
	log := In(b.TempDir())
	for i := 0; b.Loop(); i++ {
		w := must(log.Create(fmt.Sprintf("20240102-030405-%08x", i), Options{}))
		check(b, w.Begin(nil, Event{Kind: KindStart, Args: []string{"true"}}, PolicyEvent(policy.Policy{Timeout: time.Minute})))
		w.Add(Event{Kind: KindExec, Target: "/bin/true", Args: []string{"true"}})
		must(w.Seal(Event{Kind: KindEnd}))
	}
}
