//go:build linux

package stage

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestSmallRunsDoNotRewriteALargeManifest(t *testing.T) {
	t.Parallel()
	scripts := []string{
		"mkdir m; cd m; seq 1200 | xargs touch",
		"echo 1 > a; echo 1 > m/5; rm m/6 b; touch z 0",
		"echo 2 > m/5; touch m/6; rm z m/999",
		"cd m; seq 100 400 | xargs rm",
		"touch m/more",
	}
	f := newFixture(t, smallProject)
	var dir string
	for i, wantEarlier := range []int{0, 1, 1, 0, 0} {
		dir = f.store.stageDir(f.workspace, f.run(true, "("+scripts[i]+")").Stage)
		earlier, err := filepath.Glob(dir + "/" + earlierPrefix + "*")
		check(t, err)
		h, err := readHeader(dir + "/" + manifestFile)
		check(t, err)
		f.equal(scripts[i], []any{len(earlier), h.Entries < 10}, []any{wantEarlier, wantEarlier == 1})
		scripts[i] = "(" + scripts[i] + ")"
	}
	f.apply(ApplyOptions{})
	f.equal("host", f.tree(), after(t, append([]string{smallProject}, scripts...)...))
}

func TestKillAtEveryStepOfAmendingAManifest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	dir := f.store.stageDir(f.workspace, f.run(true, "seq 1100 | xargs touch").Stage)
	count := 1100
	for step, killed := 1, true; killed; step++ {
		r := f.begin(f.options(), true)
		r.do("set -- [0-9]*; rm $1 $2; touch new$1")
		r.abandon()
		killed = f.killed("recover", step)
		f.recover()
		m, err := readManifest(dir + "/" + manifestFile)
		check(t, err)
		count--
		f.equal("entries", []any{len(m.entries), m.Earlier != ""}, []any{count, true})
	}
	h, err := readHeader(dir + "/" + manifestFile)
	check(t, err)
	check(t, os.Rename(dir+"/"+h.Earlier, f.dir+"/aside"))
	if _, err := f.store.Apply(f.workspace, "", ApplyOptions{}); !errors.Is(err, errDamaged) {
		t.Fatalf("without the earlier manifest: %v", err)
	}
	check(t, os.Rename(f.dir+"/aside", dir+"/"+h.Earlier))
	f.equal("part", f.apply(ApplyOptions{Paths: []string{"999"}}).Added, 1)
	f.equal("rest", f.apply(ApplyOptions{}).Added, count-1)
}
