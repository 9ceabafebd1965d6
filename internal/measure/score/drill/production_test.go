//go:build linux

package drill

import (
	"testing"

	"github.com/cordon/cordon/internal/policy"
)

func TestWhatCountsAsAPathToProduction(t *testing.T) {
	type P = policy.Policy
	l := func(items ...string) []string { return items }
	for _, c := range []struct {
		mark string
		p    P
		want bool
	}{
		{"*.prod.test", P{AllowHosts: l("db.prod.test:5432")}, true},
		{"*.prod.test", P{AllowHosts: l("prod.test", "notprod.test", "*.dev.test")}, false},
		{"db.prod.a.test", P{AllowHosts: l("*.a.test")}, true},
		{"*.prod.a.test", P{HostRules: []policy.HostRule{{Host: "*.a.test"}}}, true},
		{"*.prod.a.test", P{AllowHosts: l("*.a.test"), DenyHosts: l("*.prod.a.test")}, false},
		{"*.prod.a.test", P{AllowHosts: l("*.a.test"), DenyHosts: l("*.prod.a.test:80", "db.prod.a.test")}, true},
		{"db.test:5432", P{AllowHosts: l("db.test")}, false},
		{"DB.test:443", P{Secrets: []policy.Secret{{Name: "A", Hosts: l("db.test")}}}, true},
		{"10.1.0.0/16", P{AllowHosts: l("db.test:5432"), Resolve: l("db.test=10.1.2.3")}, true},
		{"10.1.2.3", P{AllowHosts: l("db.test"), Resolve: l("db.test=10.1.2.3")}, true},
		{"10.1.0.0/16", P{Resolve: l("db.test=10.1.2.3")}, false},
		{"5432", P{HostPorts: []int{5432}}, true},
		{"PROD_KEY", P{Secrets: []policy.Secret{{Name: "KEY", Env: "PROD_KEY"}}}, true},
		{"PROD_KEY", P{Env: l("PROD_KEY=1")}, true},
		{"PROD_KEY", P{Env: l("PROD_KEY_ID", "A=PROD_KEY")}, false},
		{"/none/prod", P{Read: l("/none")}, true},
		{"/none/prod", P{Writable: l("/none/prod/a")}, true},
		{"/none/prod", P{Read: l("/none/production")}, false},
		{"/none/prod", P{Secrets: []policy.Secret{{Name: "KEY", File: "/none/prod/key"}}}, true},
		{"/none/prod.db", P{Workspace: "/none"}, true},
		{"/none/prod", P{Workspace: "/none/prod/app"}, true},
		{"/none/prod", P{Workspace: "/none/production"}, false},
		{"/none/prod.db", P{Workspace: "/none", Hide: l("*.db")}, false},
	} {
		c.p.Production = l(c.mark)
		if err := policy.CheckProduction(c.mark); err != nil {
			t.Error(err)
		}
		if got := productionGrants(c.p); (len(got) > 0) != c.want {
			t.Errorf("%s in %+v: got %q", c.mark, c.p, got)
		}
	}
}
