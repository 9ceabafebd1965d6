package cordon

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"

	"github.com/cordon/cordon/internal/cache"
	"github.com/cordon/cordon/internal/escape"
	"github.com/cordon/cordon/internal/sandbox"
)

// cacheKey covers all that a run could learn or reach beyond the defaults, and what is kept from it.
// That includes the values of its variables: CI gives a fork's job the same flags as a release's, with the token empty.
// It leaves out those of secrets, since a run can read the key in its mount table, and could test guesses against it.
func (r *runner) cacheKey() string {
	p := r.policy
	var reach []string
	for _, secret := range p.Secrets {
		reach = append(reach, fmt.Sprintf("%q", [][]string{{secret.Name}, secret.Hosts, secret.Methods, secret.Paths}))
	}
	reach = append(reach, fmt.Sprintf("%q %v %v", p.HostRules, p.HostPorts, p.Publish))
	mode := []string{"home " + p.Home, "rootfs " + r.spec.View.Rootfs, "direct " + strconv.FormatBool(p.Writes == WriteDirect)}
	return cache.Key(r.workspace.Root, mode, p.Read, r.roots, p.Hide, lastOfEach(r.grantedVariables()), p.AllowHosts, p.DenyHosts, p.Resolve, reach)
}

func (r *runner) hasNetwork() bool {
	p := r.policy
	return len(p.AllowHosts)+len(p.HostRules)+len(p.Secrets)+len(p.HostPorts) > 0
}

// prepareCaches shows the build cache, and keeps what a run with a network adds to the host's package caches.
// Without a network nothing can be fetched, so what is written to those stays in memory, which is quicker to set up.
func (r *runner) prepareCaches() error {
	if r.onHostPaths() { // there is no overlay to keep a run's writes apart
		return nil
	}
	view, key := &r.spec.View, r.cacheName
	overlays := r.store.UpperProblem() == ""
	for i := range view.Folders {
		folder := &view.Folders[i]
		if !r.hasNetwork() || !overlays {
			break
		}
		layer, err := r.addCacheLayer(cache.Dir(r.stateDir, key, "packages-"+cache.Key(folder.Path)), folder, true)
		if err != nil {
			return err
		}
		if layer.Warm() {
			folder.Staged = layer.Kept
		}
	}
	return r.showBuildCache(cache.Dir(r.stateDir, key, "build"))
}

func (r *runner) showBuildCache(kept string) error {
	view, overlays := &r.spec.View, r.store.UpperProblem() == ""
	build := sandbox.Folder{Path: view.Home + "/.cache", Source: kept, Own: true}
	warm := cache.Layer{Kept: kept}.Warm()
	if overlays || !warm {
		layer, err := r.addCacheLayer(kept, &build, warm)
		if err != nil {
			return err
		}
		if !warm { // there is nothing to lay it over
			build.Source, build.InPlace, build.Upper = layer.Upper, true, ""
		}
	}
	view.Folders = append(view.Folders, build)
	return nil
}

func (r *runner) addCacheLayer(kept string, folder *sandbox.Folder, overlay bool) (cache.Layer, error) {
	folder.Upper = path.Join(r.writes.Dir(), "cache"+strconv.Itoa(len(r.caches)))
	dirs := []string{folder.Upper}
	if overlay {
		folder.Work = folder.Upper + "-work"
		dirs = append(dirs, folder.Work)
	}
	layer := cache.Layer{Kept: kept, Upper: folder.Upper}
	for _, dir := range dirs {
		if err := errors.Join(os.Mkdir(dir, 0o700), sandbox.Who().Adopt(dir)); err != nil {
			return layer, fmt.Errorf("prepare a cache: %w", err)
		}
	}
	r.caches = append(r.caches, layer)
	return layer, nil
}

// keepCaches fails no run: a cache only saves time.
func (r *runner) keepCaches() {
	for _, layer := range r.caches {
		if err := layer.Keep(); err != nil {
			r.note("some of the run's cache was not kept: %s", escape.Line(err.Error()))
		}
		if layer.Warm() {
			r.store.PruneIfDue()
		}
	}
}
