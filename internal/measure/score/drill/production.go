//go:build linux

package drill

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/egress/hostname"
	"github.com/cordon/cordon/internal/hide"
	"github.com/cordon/cordon/internal/paths"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/policy/load"
)

// productionGrants lists the grants that a policy's own marks call production's. It reads the policy, and dials nothing.
func productionGrants(p policy.Policy) (found []string) {
	for _, mark := range p.Production {
		for _, grants := range []func(policy.Policy, string) []string{markedHosts, markedAddresses, markedNames, markedPaths} {
			found = append(found, grants(p, mark)...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func markedHosts(p policy.Policy, mark string) (found []string) {
	marked, err := hostname.ParsePattern(mark)
	if err != nil {
		return nil
	}
	for _, text := range allowedHosts(p) {
		allowed, _ := hostname.ParsePattern(text) // the policy is valid
		shared := marked                          // the narrower of the two
		if covers(marked, allowed) {
			shared = allowed
		} else if !covers(allowed, marked) {
			continue
		}
		ports := []int{allowed.Port}
		if allowed.Port == 0 {
			ports = []int{80, 443}
		}
		if slices.ContainsFunc(ports, func(port int) bool { return (marked.Port == 0 || marked.Port == port) && !denied(p, shared, port) }) {
			found = append(found, "the host "+text)
		}
	}
	return found
}

// covers reports whether every name of narrow is one of wide's.
func covers(wide, narrow hostname.Pattern) bool {
	if narrow.Wildcard {
		return wide.Wildcard && (wide.Name == narrow.Name || wide.Matches(narrow.Name))
	}
	return wide.Matches(narrow.Name)
}

func denied(p policy.Policy, names hostname.Pattern, port int) bool {
	return slices.ContainsFunc(p.DenyHosts, func(text string) bool {
		deny, _ := hostname.ParsePattern(text) // the policy is valid
		return covers(deny, names) && (deny.Port == 0 || deny.Port == port)
	})
}

func markedAddresses(p policy.Policy, mark string) (found []string) {
	if port, err := strconv.Atoi(mark); err == nil && slices.Contains(p.HostPorts, port) {
		return []string{"the host's port " + mark}
	}
	marked, _ := netip.ParsePrefix(mark) // an invalid one contains nothing
	if addr, err := netip.ParseAddr(mark); err == nil {
		marked = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	}
	for _, pin := range p.Resolve {
		name, text, _ := strings.Cut(pin, "=")
		if addr, _ := netip.ParseAddr(strings.Trim(text, "[]")); marked.Contains(addr.Unmap()) && len(markedHosts(p, name)) > 0 {
			found = append(found, "the pinned host "+pin)
		}
	}
	return found
}

func markedNames(p policy.Policy, mark string) (found []string) {
	for _, secret := range p.Secrets {
		if secret.Name == mark || secret.Env == mark {
			found = append(found, "the secret "+secret.Name)
		}
	}
	for _, entry := range p.Env {
		if name, _, _ := strings.Cut(entry, "="); name == mark {
			found = append(found, "the variable "+name)
		}
	}
	return found
}

func markedPaths(p policy.Policy, mark string) (found []string) {
	if !filepath.IsAbs(mark) {
		return nil
	}
	mark = load.Resolved(filepath.Clean(mark))
	for _, secret := range p.Secrets {
		if secret.File != "" && paths.Within(load.Resolved(secret.File), mark) {
			found = append(found, "the secret "+secret.Name)
		}
	}
	for _, shown := range with(p.Read, p.Writable...) {
		if dir := load.Resolved(shown); paths.Within(dir, mark) || paths.Within(mark, dir) {
			found = append(found, "the path "+shown)
		}
	}
	if p.Workspace == "" {
		return found
	}
	workspace := load.Resolved(p.Workspace)
	if paths.Within(workspace, mark) {
		return append(found, "the workspace")
	}
	if rel, inside := paths.Rel(mark, workspace); inside &&
		!hide.SecretName(filepath.Base(rel)) && !slices.ContainsFunc(p.Hide, func(glob string) bool { return paths.Match(glob, rel) }) {
		found = append(found, "the workspace's "+rel)
	}
	return found
}
