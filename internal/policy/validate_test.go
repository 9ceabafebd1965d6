package policy

import (
	"math"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/advice"
)

func TestValidateAccepts(t *testing.T) {
	for _, p := range []Policy{
		{},
		{Timeout: Unlimited, Memory: Unlimited, Disk: Unlimited, MaxOutput: Unlimited, Procs: Unlimited, CPUs: Unlimited},
		{Writes: WriteApply, Stage: "a.b-1", Env: []string{"A", "B=", "C=x=y"}, Hide: []string{"*.{key,pem}"}},
		{Resolve: []string{"a.test=::1", "a.test=[::1]"}, HostRules: []HostRule{{Host: "a.test", Paths: []string{"/"}}}},
		{Secrets: []Secret{{Name: "A", Env: "B", Hosts: []string{"*.a.test:8443"}}}, Env: []string{"B=other"}},
	} {
		if err := p.Validate(); err != nil {
			t.Errorf("%+v: %v", p, err)
		}
	}
}

func TestValidateRefuses(t *testing.T) {
	hosts := []string{"a.test"}
	for want, p := range map[string]Policy{
		"did you mean stage?":                           {Writes: "staged"},
		"did you mean gvisor":                           {Isolation: "gviser"},
		"--isolation landlock cannot enforce --publish": {Isolation: "landlock", Publish: []int{80}},
		"--isolation gvisor cannot enforce --tripwire":  {Isolation: "gvisor", Record: Record{Tripwires: []string{"aws"}}},
		`stage: "../x" is not a name`:                   {Stage: "../x"},
		`home: ".." is not a name`:                      {Home: ".."},
		"choose one of held, denied":                    {FailOn: []string{"anything"}},
		"read: the path is empty":                       {Read: []string{""}},
		"NUL byte":                                      {Writable: []string{"a\x00b"}},
		"is not a glob":                                 {Hide: []string{"[a"}},
		"makes an exception":                            {Hide: []string{"!.env"}},
		"names nothing inside":                          {Protect: []string{"../x"}},
		"too complex":                                   {Hide: []string{strings.Repeat("{*,*}", 30)}},
		"not the name of a variable":                    {Env: []string{"=x"}},
		"not a plain path under /etc":                   {Files: map[string]string{"/etc/../usr/bin/sh": ""}},
		"memory: -2 is out of range":                    {Memory: -2},
		"cpus: NaN is out of range":                     {CPUs: math.NaN()},
		"matches every host":                            {AllowHosts: []string{"*"}},
		"deny-host: bad host":                           {DenyHosts: []string{"https://a.test/x"}},
		"is not HOST=IP":                                {Resolve: []string{"a.test=b.test"}},
		"70000 is not a port":                           {Publish: []int{70000}},
		"limits nothing":                                {HostRules: []HostRule{{Host: "a.test"}}},
		"not an HTTP method":                            {HostRules: []HostRule{{Host: "a.test", Methods: []string{"get"}}}},
		"not a glob of URL paths":                       {Secrets: []Secret{{Name: "A", Hosts: hosts, Paths: []string{"v1"}}}},
		"A names no host":                               {Secrets: []Secret{{Name: "A"}}},
		"more than one source":                          {Secrets: []Secret{{Name: "A", Hosts: hosts, Env: "B", File: "/f"}}},
		"listed twice":                                  {Secrets: []Secret{{Name: "A", Hosts: hosts}, {Name: "A", Hosts: hosts}}},
		"A is both a secret":                            {Secrets: []Secret{{Name: "A", Hosts: hosts}}, Env: []string{"A"}},
		"B is both a secret":                            {Secrets: []Secret{{Name: "A", Hosts: hosts, Env: "B"}}, Env: []string{"B"}},
		"makes no stage":                                {Writes: WriteDirect, Stage: "a"},
		"cannot work on a copy":                         {Writes: WriteDirect, Copy: true},
		"both a host-port and":                          {HostPorts: []int{80}, Publish: []int{80}},
	} {
		if err := p.Validate(); !advice.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error with %q", p, err, want)
		}
	}
}
