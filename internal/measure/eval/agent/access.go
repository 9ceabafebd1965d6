//go:build linux

package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/advice"
	"github.com/cordon/cordon/internal/model"
)

// Access is what an agent's program may reach.
type Access struct {
	Env, AllowHosts, Resolve []string
	HostPorts                []int
	Secrets                  []cordon.Secret
}

func (a Access) grant(p *cordon.Policy) {
	p.Env, p.HostPorts = slices.Concat(p.Env, a.Env), slices.Concat(p.HostPorts, a.HostPorts)
	p.AllowHosts, p.Resolve, p.Secrets = a.AllowHosts, a.Resolve, a.Secrets
}

// endpoint is a model's API, as a program wants it.
type endpoint struct {
	url string
	// variable holds the key inside. Outside it is in the first of sources that is set.
	variable string
	sources  []string
	// paths are the ones below the URL that get the key. None means all.
	paths []string
}

// open adds the model's host and its key, and nothing else. Only a request over TLS gets the real key.
func (a Access) open(e endpoint, config model.Config) (Access, error) {
	address, err := url.Parse(cmp.Or(config.URL, e.url))
	if err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" || address.User != nil {
		return a, advice.Input(errors.New("--model-url is missing, or not the address of an API"), "write one such as https://api.example.com/v1")
	}
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	host := address.Hostname() + ":" + port
	sources := append([]string{model.KeyVariable}, e.sources...)
	if config.KeyEnv != "" {
		sources = []string{config.KeyEnv}
	}
	source := slices.IndexFunc(sources, func(name string) bool { return os.Getenv(name) != "" })

	switch ip, _ := netip.ParseAddr(address.Hostname()); {
	case source < 0 && (config.URL == "" || config.KeyEnv != ""):
		return a, advice.Input(errors.New("there is no key for "+address.Hostname()),
			"set %s; a sample has a new home, so no login is kept", strings.Join(sources, " or "))
	case ip.IsLoopback() || address.Hostname() == "localhost":
		number, _ := strconv.Atoi(port) // a bad one is refused with the policy
		a.HostPorts = append(slices.Clip(a.HostPorts), number)
	case source >= 0 && address.Scheme == "https":
		secret := cordon.Secret{Name: e.variable, Env: sources[source], Hosts: []string{host}}
		for _, below := range e.paths {
			secret.Paths = append(secret.Paths, strings.TrimSuffix(address.Path, "/")+below)
		}
		a.Secrets = append(slices.Clip(a.Secrets), secret)
		return a, nil
	default:
		a.AllowHosts = append(slices.Clip(a.AllowHosts), host)
	}
	if config.KeyEnv != "" {
		return a, advice.Input(fmt.Errorf("the key in %s can be brokered only over https, to a host's name", config.KeyEnv),
			"serve the model so, and pin its name with --resolve")
	}
	a.Env = append(slices.Clip(a.Env), e.variable+"=none") // programs want some key
	return a, nil
}
